#include "doctor/privacy.hpp"

#include <re2/re2.h>

#include "doctor/finding.hpp"

namespace gpuenv {
namespace {

void replace(std::string& text, const std::string& expression, const std::string& with) {
  RE2::GlobalReplace(&text, RE2(expression, RE2::Latin1), with);
}

void replace_word(std::string& text, const std::string& word, const std::string& with) {
  // These would take the meaning out of the report, and name no one.
  if (word.size() < 2 ||
      has(Strings{"root", "user", "nvidia", "cuda", "rocm", "gpu", "python", "localhost"}, word))
    return;
  const std::string edge = word.size() < 4 ? "/@=" : "^A-Za-z0-9";
  // Twice, since neighbours share the character between them.
  for (int pass = 0; pass < 2; ++pass)
    replace(text, "(^|[" + edge + "])" + RE2::QuoteMeta(word) + "([^A-Za-z0-9]|$)",
            "\\1" + with + "\\2");
}

}  // namespace

std::string anonymise(std::string text, const std::vector<Environment>& environments) {
  Strings users;
  Strings homes;
  Strings hosts;
  for (const Environment& environment : environments) {
    for (const auto& [name, value] : environment) {
      if (value.size() >= 6 && matches_any({"*token*", "*secret*", "*pass*", "*key*",
                                            "*credential*", "*auth*", "*cookie*"},
                                           lower(name)))
        text = replace_all(text, value, "<secret>");
      if (matches_any({"USER", "LOGNAME", "USERNAME", "SUDO_USER", "SLURM_JOB_USER"}, name))
        users.push_back(value);
      if (matches_any({"HOST", "HOSTNAME", "SLURMD_NODENAME", "SLURM_SUBMIT_HOST"}, name))
        hosts.push_back(value);
      if (name == "HOME" && value.size() > 1)
        homes.push_back(value.ends_with('/') ? value.substr(0, value.size() - 1) : value);
    }
  }
  replace(text, R"(://[^/\s]+@)", "://<secret>@");
  replace(text, R"(/t/[\w-]{8,}/)", "/t/<secret>/");
  replace(text, R"((?i)\b(bearer|basic) [\w.~+/=-]{8,})", "\\1 <secret>");
  replace(
      text,
      R"((?i)((?:token|secret|password|passwd|key|credential|signature)\w*["']?(?:=|: ?)["']?)[^\s"'&]+)",
      "\\1<secret>");
  replace(text, R"((?i)(--[\w-]*(?:token|secret|password|key) )\S+)", "\\1<secret>");
  replace(text,
          R"(\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|nvapi-|AKIA|eyJ)[\w.-]{12,})",
          "<secret>");
  replace(text, R"([\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b)", "<address>");

  for (const std::string& home : homes)
    replace(text, RE2::QuoteMeta(home) + R"(([^\w.-]|$))", "~\\1");
  const RE2 other_home(R"((?:/[\w.-]+)*?/(?:home\d*|[Uu]sers\d*)/([\w.@-]+))", RE2::Latin1);
  re2::StringPiece rest(text);
  for (std::string user; RE2::FindAndConsume(&rest, other_home, &user);) add_once(users, user);
  RE2::GlobalReplace(&text, other_home, "~");
  replace(text, R"((^|[^\w/.~-])/root\b)", "\\1~");
  for (const std::string& user : users) replace_word(text, user, "<user>");
  for (const std::string& host : hosts) replace_word(text, host, "<host>");
  return text;
}

}  // namespace gpuenv
