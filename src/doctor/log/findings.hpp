#pragma once

// From a log's messages to facts about its machine, and to findings.

#include "doctor/log/reader.hpp"
#include "doctor/setup/setup.hpp"

namespace gpuenv {

struct LogFacts {
  Machine machine;                                // Its driver and GPUs.
  Version toolkit;                                // From nvcc.
  std::map<std::string, std::string> frameworks;  // To the version, which may be empty.
  Strings missing;                                // Libraries that did not, and were needed.
  Strings helpers;                                // Programs that were not found.
};

LogFacts facts_of(const Hits& hits, const Catalog& catalog);

// Marks the findings that the log bears out, and adds the ranked causes of each message that none
// of them explains. With `inspected`, the findings are of this machine's files.
void settle_log(const Setup& setup, const Hits& hits, const LogFacts& facts, bool inspected,
                Findings& findings);

}  // namespace gpuenv
