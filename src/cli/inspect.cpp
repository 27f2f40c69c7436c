#include "inspect/inspect.hpp"

#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "cli/output.hpp"
#include "inspect/summary.hpp"

namespace gpuenv {
namespace {

struct InspectArguments {
  Strings paths;
};

using Subjects = std::vector<Subject>;

const char* kind_text(Subject::Kind kind) {
  if (kind == Subject::Kind::file) return "file";
  if (kind == Subject::Kind::wheel) return "wheel";
  return kind == Subject::Kind::folder ? "folder" : "distribution";
}

void set_gpu_facts(JsonOut& json, const std::string& toolkit, const Version& version,
                   const Targets& targets) {
  json.set("platform", JsonOut::text_or_null(toolkit))
      .set("cuda", toolkit == "cuda" ? version : Version())
      .set("rocm", toolkit == "rocm" ? version : Version())
      .set("sass", texts_of(targets.sass))
      .set("ptx", texts_of(targets.ptx))
      .set("gfx", targets.gfx);
}

void set_host_facts(JsonOut& json, const Version& glibc, const Binding& binding) {
  json.set("glibc", glibc)
      .set("framework", JsonOut::text_or_null(binding.framework))
      .set("abi", JsonOut::text_or_null(binding.abi));
}

JsonOut counts_json(const std::map<Version, unsigned>& counts) {
  JsonOut json = JsonOut::object();
  for (const auto& [target, count] : counts) json.set(target.text(), std::uint64_t{count});
  return json;
}

JsonOut library_json(const Library& library) {
  JsonOut json = JsonOut::object({{"path", library.path},
                                  {"soname", JsonOut::text_or_null(library.soname)},
                                  {"arch", library.arch},
                                  {"vendor", library.vendor},
                                  {"needed", library.needed},
                                  {"opens", library.opens}});
  set_gpu_facts(json, library.toolkit, library.toolkit_version, library.targets);
  json.set("sass_entries", counts_json(library.sass_entries))
      .set("ptx_entries", counts_json(library.ptx_entries));
  set_host_facts(json, library.glibc, library.binding);
  return json;
}

JsonOut subject_json(const Subject& subject, const Subjects& neighbours) {
  const std::vector<Summary> summaries = summaries_of(subject, neighbours);
  const Summary& summary = summaries.front();
  JsonOut json = JsonOut::object({{"name", subject.name},
                                  {"version", JsonOut::text_or_null(subject.version)},
                                  {"kind", kind_text(subject.kind)},
                                  {"path", subject.path},
                                  {"arch", JsonOut::text_or_null(summary.arch)},
                                  {"sonames", summary.sonames}});
  set_gpu_facts(json, summary.toolkit, summary.toolkit_version, summary.targets);
  set_host_facts(json, summary.glibc, summary.binding);
  JsonOut served = JsonOut::object();
  for (const std::string& soname : summary.sonames) {
    if (const Subject* supplier = supplier_of(soname, neighbours))
      served.set(soname, supplier->name);
  }
  JsonOut built = JsonOut::object();
  for (const auto& [family, version] : subject.built) built.set(family, version);
  Strings alternatives;
  for (const Summary& next : summaries) {
    if (!next.alternative.empty()) alternatives.push_back(next.alternative);
  }
  return json.set("driver", summary.driver)
      .set("opens", summary.opens)
      .set("brings", summary.brings)
      .set("served_by", served)
      .set("built", built)
      .set("alternatives", alternatives)
      .set("requires", subject.requirements)
      .set("libraries", JsonOut::array(subject.libraries, library_json))
      .set("unreadable", JsonOut::array(subject.unreadable, [](const Unreadable& file) {
             return JsonOut::object({{"path", file.path}, {"reason", file.reason}});
           }));
}

std::string toolkit_text(const std::string& toolkit, const Version& version) {
  if (toolkit.empty()) return "";
  return std::string(trim((toolkit == "cuda" ? "CUDA " : "ROCm ") + version.text()));
}

std::string or_dash(const Strings& texts) { return texts.empty() ? "-" : join(texts, " "); }

void print_code(const Output& output, const Subject& subject) {
  std::vector<Strings> rows{{"GPU code in", "Built with", "PTX", "Native"}};
  for (const Library& library : subject.libraries) {
    const Targets& targets = library.targets;
    if (targets.empty()) continue;
    rows.push_back({library.path, toolkit_text(library.toolkit, library.toolkit_version),
                    or_dash(texts_of(targets.ptx)),
                    or_dash(targets.gfx.empty() ? texts_of(targets.sass) : targets.gfx)});
  }
  if (rows.size() == 1) return;
  output.line();
  output.table(rows, true);
}

void print_subject(const Output& output, const Subject& subject, const Subjects& neighbours) {
  const std::vector<Summary> summaries = summaries_of(subject, neighbours);
  const Summary& summary = summaries.front();
  output.heading(std::string(trim(subject.name + " " + subject.version)));
  std::vector<Strings> rows;
  const auto add = [&](const char* title, const std::string& text) {
    if (!text.empty()) rows.push_back({title, text});
  };
  add("System", summary.arch + (summary.glibc.known() ? ", glibc " + summary.glibc.text() : ""));
  add("Toolkit", toolkit_text(summary.toolkit, summary.toolkit_version));
  if (summary.toolkit.empty()) add("GPU", "it has no GPU code and links no GPU library");
  if (!summary.alternative.empty()) {
    add("Shown for", summary.alternative + "; it loads the library for PyTorch's release");
  }
  const Binding& binding = summary.binding;
  add("Binds to", binding.framework + (binding.abi.empty() ? "" : ", " + binding.abi + " ABI"));
  for (const std::string& soname : summary.sonames) {
    const Subject* supplier = supplier_of(soname, neighbours);
    add(soname == summary.sonames.front() ? "Needs" : "",
        soname + (supplier == nullptr ? "" : " (in " + supplier->name + ")"));
  }
  add("May open", join(summary.opens, ", "));
  add("Brings", join(summary.brings, ", "));
  output.table(rows, false);
  print_code(output, subject);
}

Exit run_inspect(const Invocation& invocation, const InspectArguments& arguments) {
  if (arguments.paths.empty()) {
    throw bad_input("usage", "nothing was named to inspect",
                    {"name an ELF file, a wheel, a folder or a Python environment"});
  }
  std::vector<Subjects> found;
  found.reserve(arguments.paths.size());
  for (const std::string& path : arguments.paths)
    found.push_back(inspect_path(user_path(path, invocation.environment), invocation.environment));

  const Output output(invocation);
  JsonOut subjects = JsonOut::array();
  for (size_t i = 0; i < found.size(); ++i) {
    if (i > 0) output.line();
    if (found[i].empty())
      output.line(fmt::format("No package in {} uses a GPU.", arguments.paths[i]));
    for (const Subject& subject : found[i]) {
      if (&subject != &found[i].front()) output.line();
      if (output.wants_json()) {
        subjects.push(subject_json(subject, found[i]));
      } else {
        print_subject(output, subject, found[i]);
      }
      for (const Unreadable& file : subject.unreadable)
        output.warning(
            fmt::format("{}: {} was not read: {}", subject.name, file.path, file.reason));
    }
  }
  output.object(Output::report().set("subjects", std::move(subjects)));
  return Exit::ok;
}

}  // namespace

Command inspect_command(Invocation& invocation) {
  const auto arguments = std::make_shared<InspectArguments>();
  return {
      "inspect",
      "Show what a program, a wheel or an environment needs, and which GPUs it has code for",
      {{{"path", "", "An ELF file, a wheel, a folder or a Python environment", &arguments->paths}},
       report_options(invocation)},
      run_with(run_inspect, arguments)};
}

}  // namespace gpuenv
