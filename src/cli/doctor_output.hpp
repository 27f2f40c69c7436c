#pragma once

// A diagnosis as text, as JSON and as Markdown.

#include "cli/output.hpp"
#include "doctor/diagnose.hpp"

namespace gpuenv {

struct DoctorResult {
  const Setup& setup;
  const DiagnosisInput& input;
  const Diagnosis& diagnosis;
};

JsonOut to_json(const DoctorResult& result);
void print_text(const Output& output, const DoctorResult& result);
// Not yet anonymised.
std::string to_markdown(const DoctorResult& result);

}  // namespace gpuenv
