#include "resolve/search.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

std::string platform_of(const Pick& pick) {
  const Need* toolkit = toolkit_need(*pick.build);
  return toolkit != nullptr ? toolkit->family : "";
}

// ROCm if something asks for it by name, or if the only GPUs are AMD's.
std::string preferred_platform(const std::vector<Picks>& choices, const Requirements& components,
                               const Context& context) {
  for (const Requirement& component : components)
    return context.catalog.family(component.name)->platform;
  for (const Picks& picks : choices) {
    if (has(picks, "cuda", platform_of) != has(picks, "rocm", platform_of))
      return platform_of(picks.front());
  }
  const auto present = [&](std::string_view platform) {
    return std::ranges::any_of(context.site.nodes,
                               [&](const Node& node) { return !gpus_of(node, platform).empty(); });
  };
  return present("rocm") && !present("cuda") ? "rocm" : "cuda";
}

std::optional<Remark> broken_link(const Picks& picks) {
  for (const Pick& guest : picks) {
    for (const Pick& host : picks) {
      if (guest.build->through != host.framework->name ||
          guest.build->through_range.accepts(host.release))
        continue;
      return Remark{"clash", fmt::format("{} needs {}{}, which {} is not", name_of(guest),
                                         host.framework->name, guest.build->through_range.text(),
                                         name_of(host))};
    }
  }
  return std::nullopt;
}

class Searcher {
 public:
  Searcher(const Requirements& requirements, const Context& context) : context_(context) {
    Requirements frameworks;
    for (const Requirement& requirement : requirements) {
      (context.catalog.framework(requirement.name) != nullptr ? frameworks : components_)
          .push_back(requirement);
    }
    for (size_t i = 0; i < frameworks.size(); ++i) {
      choices_.push_back(
          picks_within(frameworks[i], *context.catalog.framework(frameworks[i].name)));
      const std::string& host = choices_.back().front().build->through;
      if (!host.empty()) add_requirement(frameworks, {host});
    }
    const std::string platform = preferred_platform(choices_, components_, context);
    for (Picks& picks : choices_) {
      if (!has(picks, platform, platform_of)) continue;
      std::erase_if(picks, [&](const Pick& pick) { return platform_of(pick) != platform; });
    }
  }

  Solution run() {
    if (choices_.empty()) return attempt({});
    Fit remarks;
    for (Picks& picks : choices_) {
      if (auto failed = keep_those_that_run(picks, remarks)) return *failed;
    }
    Solution solution = extend({});
    solution.stack.fit.add(choices_.size() == 1 ? remarks : Fit());
    return solution;
  }

 private:
  [[nodiscard]] Solution attempt(const Picks& picks) const {
    if (auto clash = broken_link(picks)) return {picks, {.fit = {.obstacle = std::move(clash)}}};
    return {picks, choose_stack(picks, components_, context_)};
  }

  // Drops the picks that fail alone, and within a release puts native code before PTX. If none is
  // left, gives the failure that came nearest: that of the oldest release's most lenient build.
  std::optional<Solution> keep_those_that_run(Picks& picks, Fit& remarks) const {
    Picks kept;
    std::optional<Solution> failed;
    std::optional<Solution> first_failed;
    for (auto first = picks.begin();
         first != picks.end() && (kept.empty() || choices_.size() > 1);) {
      const auto last = std::find_if(first, picks.end(),
                                     [&](const Pick& p) { return p.release != first->release; });
      Picks through_ptx;
      for (; first != last; ++first) {
        Solution alone = attempt({*first});
        const Fit& fit = alone.stack.fit;
        if (!fit.obstacle) {
          (has(fit.warnings, "ptx_only", &Remark::code) ? through_ptx : kept).push_back(*first);
        } else if (kept.empty() && (!failed || fit.obstacle->code != "clash")) {
          if (!first_failed && first->build->is_default) first_failed = alone;
          if (!failed || fit.obstacle->code != "gpu_too_new") failed = std::move(alone);
        }
      }
      kept.insert(kept.end(), through_ptx.begin(), through_ptx.end());
    }
    if (kept.empty()) return failed;
    if (failed && failed->stack.fit.obstacle->code != "clash") {
      const Pick& chosen = kept.front();
      if (series_of(chosen) != series_of(picks.front())) {
        remarks.warn("older_release",
                     fmt::format("{} is the newest that runs here: {}", name_of(chosen),
                                 failed->stack.fit.obstacle->message),
                     failed->stack.fit.obstacle->code);
      } else if (first_failed) {
        remarks.warn("other_variant",
                     fmt::format("the plan takes the {} build and not the default one: {}",
                                 chosen.build->variant, first_failed->stack.fit.obstacle->message),
                     first_failed->stack.fit.obstacle->code);
      }
    }
    picks = std::move(kept);
    return std::nullopt;
  }

  // Depth first. A failure is that of the most preferred picks that got furthest.
  [[nodiscard]] Solution extend(const Picks& chosen) const {
    std::optional<Solution> failed;
    for (const Pick& pick : choices_[chosen.size()]) {
      Picks picks = chosen;
      picks.push_back(pick);
      Solution solution = attempt(picks);
      if (!solution.stack.fit.obstacle && picks.size() < choices_.size()) solution = extend(picks);
      if (!solution.stack.fit.obstacle) return solution;
      if (!failed || solution.picks.size() > failed->picks.size()) failed = std::move(solution);
    }
    return *failed;
  }

  const Context& context_;
  Requirements components_;
  std::vector<Picks> choices_;  // For each framework.
};

}  // namespace

Picks picks_of(const Framework& framework) {
  Picks picks;
  for (const Build& build : framework.builds) {
    for (const Version& release : build.releases) picks.push_back({&framework, &build, release});
  }
  std::stable_sort(picks.begin(), picks.end(), [](const Pick& a, const Pick& b) {
    if (a.release != b.release) return a.release > b.release;
    if (a.build->is_default != b.build->is_default) return a.build->is_default;
    const Need* first = toolkit_need(*a.build);
    const Need* second = toolkit_need(*b.build);
    return first != nullptr && second != nullptr &&
           std::tie(second->family, first->tested) > std::tie(first->family, second->tested);
  });
  return picks;
}

Picks picks_within(const Requirement& requirement, const Framework& framework) {
  Picks picks;
  for (const Pick& pick : picks_of(framework)) {
    if (requirement.range.accepts(pick.release) && !has(picks, pick.build, &Pick::build) &&
        (requirement.variant.empty() || requirement.variant == pick.build->variant) &&
        (requirement.package.empty() || requirement.package == pick.build->package)) {
      picks.push_back(pick);
    }
  }
  return picks;
}

Solution search(const Requirements& requirements, const Context& context) {
  return Searcher(requirements, context).run();
}

}  // namespace gpuenv
