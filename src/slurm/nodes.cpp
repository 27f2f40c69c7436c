#include "slurm/nodes.hpp"

#include <fmt/core.h>

#include <atomic>
#include <set>

#include "sys/parallel.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

using namespace std::chrono_literals;

constexpr size_t jobs_at_once = 128;

struct SlurmNode {
  std::string name;
  std::string state;
  std::string resources;  // "gpu:a100:4(S:0-1),gpu:t4:1"
  std::string reason;
};

// Inside a job, srun would make steps of that job, on its nodes alone.
Environment outside_any_job(Environment environment) {
  if (!environment.contains("SLURM_JOB_ID")) return environment;
  const Strings kept{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_ACCOUNT", "SLURM_QOS",
                     "SLURM_RESERVATION"};
  std::erase_if(environment, [&](const auto& variable) {
    return variable.first.starts_with("SLURM_") && !has(kept, variable.first);
  });
  return environment;
}

std::string ask_sinfo(Strings arguments, const Environment& environment) {
  arguments.insert(arguments.begin(), {"sinfo", "--noheader"});
  const ChildResult result = run_program(arguments, environment, 60s);
  if (result.ok()) return result.out;
  throw failure("slurm_failed", "sinfo " + last_words(result), {"check that sinfo works here"});
}

std::vector<SlurmNode> nodes_of(const std::string& partition, const Environment& environment) {
  for (const std::string program : {"sinfo", "srun"}) {
    if (!find_program(program, environment).empty()) continue;
    throw failure("no_slurm", fmt::format("--slurm needs {}, which is not on PATH", program),
                  {"run this on a login node; Slurm may be a module to load first"});
  }
  std::vector<SlurmNode> nodes;
  std::set<std::string> seen;
  const std::string listing =
      ask_sinfo({"--Node", "--partition=" + partition, "--format=%N|%T|%G|%E"}, environment);
  for (const std::string& line : split(trim(listing), '\n')) {
    Strings fields = split(line, '|');
    fields.resize(4);
    if (seen.insert(fields[0]).second)
      nodes.push_back({fields[0], fields[1], fields[2], fields[3]});
  }
  if (!nodes.empty()) return nodes;
  throw bad_input(
      "unknown_partition", fmt::format("Slurm has no nodes in a partition '{}'", partition),
      {"its partitions are " + enumerate(words(ask_sinfo({"--format=%R"}, environment)))});
}

// Empty for a node that may take a job. sinfo marks a silent node with "*", a sleeping one with
// "~".
std::string why_unusable(const SlurmNode& node) {
  if (node.state.ends_with('*')) return "Slurm says that it does not respond";
  for (const char* state : {"down", "drain", "fail", "future", "inval", "unknown"}) {
    if (!node.state.starts_with(state)) continue;
    return fmt::format(
        "Slurm says that it is {}{}", node.state,
        node.reason.empty() || node.reason == "none" ? "" : " (" + node.reason + ")");
  }
  return "";
}

// A job sees only the GPUs that it was given, so it asks for one of each type.
Strings gpus_to_request(const SlurmNode& node) {
  Strings wanted;
  for (const std::string& resource : split(node.resources, ',')) {
    const Strings fields = split(resource.substr(0, resource.find('(')), ':');
    if (fields.empty() || fields[0] != "gpu") continue;
    add_once(wanted,
             fields.size() > 2 && fields[1] != "no_consume" ? "gpu:" + fields[1] + ":1" : "gpu:1");
  }
  return wanted;
}

bool was_busy(const ChildResult& result) {
  return contains(result.err, "Unable to allocate resources: Requested nodes are busy");
}

std::string explain_silence(const ChildResult& result, std::chrono::seconds limit) {
  if (result.end == ChildResult::End::timed_out)
    return fmt::format("it gave no answer in {} s", limit.count());
  if (was_busy(result)) return "it is busy; a longer GPUENV_SLURM_TIMEOUT waits for it";
  if (contains(result.err, "execve()"))
    return "it cannot run this gpuenv; install gpuenv on a file system that the nodes share";
  // The first line is the cause; srun's own summary follows it.
  for (const std::string& line : split(result.err, '\n')) {
    if (!trim(line).empty() && !line.starts_with("srun: job ")) return line.substr(0, 400);
  }
  return "srun " + describe_end(result);
}

ChildResult run_on(const SlurmNode& node, const SlurmJob& job, const Strings& gpus,
                   const Environment& environment, std::chrono::seconds limit) {
  Strings command{"srun",
                  "--partition=" + job.partition,
                  "--nodelist=" + node.name,
                  "--nodes=1",
                  "--ntasks=1",
                  "--job-name=gpuenv",
                  "--input=none",
                  "--export=ALL",
                  fmt::format("--immediate={}", std::max<long>(limit.count() / 2, 2)),
                  fmt::format("--time={}", std::min<long>(limit.count(), job.seconds) / 60 + 1)};
  if (!gpus.empty()) command.push_back("--gres=" + join(gpus, ","));
  command.push_back(real_path("/proc/self/exe"));
  command.insert(command.end(), job.arguments.begin(), job.arguments.end());
  // srun gives its allocation back on SIGTERM, and could not on SIGKILL.
  return run_program(command, environment, limit, {.grace = 5s});
}

NodeAnswer answer_in(const ChildResult& result, const SlurmNode& node, std::chrono::seconds limit) {
  // A site's prolog and epilog may print around the report.
  const std::string out = "\n" + result.out;
  const size_t start = out.find("\n{\n");
  const size_t end = out.rfind("\n}\n");
  if (start == std::string::npos || end == std::string::npos || end < start)
    return {node.name, {}, explain_silence(result, limit)};
  try {
    return {node.name,
            JsonIn::parse(out.substr(start, end + 2 - start), "its answer", "slurm_failed")};
  } catch (const Error& error) {
    return {node.name, {}, error.what()};
  }
}

NodeAnswer ask_node(const SlurmNode& node, const SlurmJob& job, const Environment& environment,
                    std::chrono::seconds limit) {
  if (std::string reason = why_unusable(node); !reason.empty()) return {node.name, {}, reason};
  const Strings gpus = gpus_to_request(node);
  if (job.enough_without_gpu && !gpus.empty()) {
    const ChildResult result = run_on(node, job, {}, environment, limit);
    NodeAnswer answer = answer_in(result, node, limit);
    const bool waited = result.end == ChildResult::End::timed_out || was_busy(result);
    if (answer.report ? job.enough_without_gpu(*answer.report) : waited) return answer;
  }
  return answer_in(run_on(node, job, gpus, environment, limit), node, limit);
}

}  // namespace

std::vector<NodeAnswer> ask_nodes(const SlurmJob& job, const Environment& environment,
                                  const std::function<void(const std::string&)>& tell) {
  const auto limit = time_setting(environment, "GPUENV_SLURM_TIMEOUT", job.seconds);
  const Environment outside = outside_any_job(environment);
  const std::vector<SlurmNode> nodes = nodes_of(job.partition, outside);
  tell(fmt::format("asking {} node(s) of {}; each has {} s", nodes.size(), job.partition,
                   limit.count()));
  std::vector<NodeAnswer> answers(nodes.size());
  std::atomic<size_t> done{0};
  for_each_index(nodes.size(), jobs_at_once, [&](size_t i) {
    answers[i] = ask_node(nodes[i], job, outside, limit);
    const size_t count = ++done;
    if (count % 100 == 0) tell(fmt::format("{} of {} are done", count, nodes.size()));
  });
  return answers;
}

}  // namespace gpuenv
