#include "cli/slurm.hpp"

#include <fmt/core.h>

#include <map>

#include "base/hostlist.hpp"
#include "cli/inputs.hpp"
#include "cli/reports.hpp"
#include "model/cluster.hpp"
#include "slurm/nodes.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

std::vector<NodeAnswer> ask_partition(const Invocation& invocation, SlurmJob job) {
  catch_interrupts();
  job.arguments.insert(job.arguments.end(), {"--json", "--quiet"});
  for (const std::string& folder : invocation.data)
    job.arguments.push_back("--data=" + fs::absolute(folder).string());
  const Output output(invocation);
  return ask_nodes(job, invocation.environment,
                   [&](const std::string& text) { output.progress(text); });
}

std::string error_in(const JsonIn& report) {
  const auto error = report.find("error");
  return error ? error->text("message") : "";
}

struct Verdict {
  std::string result;  // The self-test's, or "not_run".
  std::string detail;
  bool proved = false;  // As far as was asked.
};

Verdict verdict_of(const NodeAnswer& answer) {
  if (!answer.report) return {"not_run", answer.silence};
  const std::string error = error_in(*answer.report);
  const std::string result = answer.report->text("result");
  if (!error.empty()) return {result.empty() ? "failed" : result, error};
  const std::vector<JsonIn> checks = answer.report->items("checks");
  const auto passed = std::ranges::count(checks, "passed",
                                         [](const JsonIn& check) { return check.text("status"); });
  return {result, fmt::format("{} of {} checks passed", passed, checks.size()), true};
}

JsonOut checks_of(const std::vector<NodeAnswer>& answers) {
  JsonOut checks = JsonOut::array();
  for (const NodeAnswer& answer : answers) {
    if (!answer.report) continue;
    for (const JsonIn& check : answer.report->items("checks"))
      checks.push(JsonOut::copy_of(check).set("node", answer.node));
  }
  return checks;
}

SlurmJob probe_job(const std::string& partition) {
  const auto knows_all_gpus = [](const JsonIn& report) {
    if (report.find("error")) return true;  // A GPU would not change that.
    const Machine machine = read_machine(report);
    return !machine.gpus.empty() && machine.problems.empty();
  };
  return {partition, {"probe"}, knows_all_gpus, 120};
}

SlurmJob selftest_job(const Invocation& invocation, const SelftestArguments& arguments) {
  Strings words{
      "selftest",
      "--prefix=" + chosen_prefix(invocation, arguments.prefix).require_current().prefix.string()};
  if (!arguments.python.empty()) words.push_back("--python=" + arguments.python);
  if (!arguments.no_gpu) return {arguments.slurm, words, nullptr, 600};
  words.emplace_back("--no-gpu");
  return {arguments.slurm, words, [](const JsonIn&) { return true; }, 600};
}

}  // namespace

Options slurm_options(std::string& partition) {
  return {{"--slurm", "PARTITION", "Do this on every node of a Slurm partition", &partition}};
}

Exit probe_partition(const Invocation& invocation, const std::string& partition) {
  const Output output(invocation);
  Cluster cluster;
  for (const NodeAnswer& answer : ask_partition(invocation, probe_job(partition))) {
    if (!answer.report) {
      cluster.unreached.push_back({answer.node, answer.silence});
    } else if (const std::string error = error_in(*answer.report); !error.empty()) {
      cluster.unreached.push_back({answer.node, error});
    } else {
      cluster.machines.emplace_back(read_machine(*answer.report)).name = answer.node;
    }
  }
  if (cluster.machines.empty()) {
    output.error(failure("nodes_unreached", "no node of the partition answered",
                         describe(cluster.unreached)),
                 to_json(cluster));
    return Exit::failed;
  }
  output.object(to_json(cluster));
  std::map<std::string, Strings> names_by_kind;
  for (const Machine& machine : cluster.machines) {
    names_by_kind[machine.arch + ", " + describe(make_site({machine}).nodes.front())].push_back(
        machine.name);
    for (const std::string& problem : machine.problems)
      output.warning(machine.name + ": " + problem);
  }
  std::vector<Strings> rows{{"Nodes", "Have"}};
  for (const auto& [kind, names] : names_by_kind) rows.push_back({to_hostlist(names), kind});
  std::sort(rows.begin() + 1, rows.end());
  output.table(rows, true);
  for (const std::string& line : describe(cluster.unreached)) output.warning("not probed: " + line);
  return Exit::ok;
}

Exit selftest_partition(const Invocation& invocation, const SelftestArguments& arguments) {
  const Output output(invocation);
  const std::vector<NodeAnswer> answers =
      ask_partition(invocation, selftest_job(invocation, arguments));
  std::map<Strings, Strings> names_by_verdict;
  Strings failed;
  Strings unproved;
  bool complete = true;
  JsonOut nodes = JsonOut::array();
  for (const NodeAnswer& answer : answers) {
    const Verdict verdict = verdict_of(answer);
    names_by_verdict[{replace_all(verdict.result, "_", " "), verdict.detail}].push_back(
        answer.node);
    if (!verdict.proved) (verdict.result == "failed" ? failed : unproved).push_back(answer.node);
    complete = complete && verdict.result == "passed";
    nodes.push(JsonOut::object(
        {{"name", answer.node}, {"result", verdict.result}, {"detail", verdict.detail}}));
  }
  std::vector<Strings> rows{{"Nodes", "Result", "Detail"}};
  for (const auto& [verdict, names] : names_by_verdict)
    rows.push_back({to_hostlist(names), verdict[0], verdict[1]});
  std::sort(rows.begin() + 1, rows.end());
  output.table(rows, true);

  const JsonOut json =
      Output::report()
          .set("result", !failed.empty() ? "failed" : (complete ? "passed" : "incomplete"))
          .set("nodes", nodes)
          .set("checks", checks_of(answers));
  if (failed.empty() && unproved.empty()) {
    output.object(json);
    return Exit::ok;
  }
  const Error error =
      failed.empty() ? Error(arguments.no_gpu ? Exit::failed : Exit::no_gpu, "nodes_unproved",
                             "the prefix is not proved on " + to_hostlist(unproved),
                             {"run this again when they are up and free, and have a GPU"})
                     : failure("selftest_failed", "the self-test failed on " + to_hostlist(failed),
                               {"gpuenv doctor, run on such a node, looks for the cause"});
  output.error(error, json);
  return error.exit();
}

}  // namespace gpuenv
