#include "doctor/data.hpp"

namespace gpuenv {
namespace {

Recipe read_recipe(const JsonIn& json) {
  json.allow_keys({"name", "distributions", "cpu_distributions", "plugins", "global", "loads",
                   "on_demand", "openers", "preloads", "preloads_on_failure", "after", "jit",
                   "needs_jit", "preloads_with", "source"});
  return {json["name"].text(),
          json.texts("distributions"),
          json.texts("cpu_distributions"),
          json.texts("plugins"),
          json.texts("global"),
          json.texts("loads"),
          json.texts("on_demand"),
          json.texts("openers"),
          json.texts("preloads"),
          json.flag("preloads_on_failure"),
          json.text("after"),
          json.text("jit"),
          json.flag("needs_jit"),
          json.text("preloads_with")};
}

Opener read_opener(const JsonIn& json) {
  json.allow_keys({"sonames", "names", "optional", "spelled", "variables", "source"});
  return {json.texts("sonames"), json.texts("names"), json.texts("optional"), json.text("spelled"),
          json.texts("variables")};
}

Signature read_signature(const JsonIn& json, const DoctorData& doctor_data) {
  json.allow_keys({"texts", "rules", "causes", "framework", "vague", "source"});
  Signature signature{json.texts("texts"), {}, json.text("framework"), json.flag("vague")};
  for (const JsonIn& item : json.items("rules")) {
    item.allow_keys({"when", "causes", "harmless"});
    Signature::Rule rule{{}, item.texts("causes"), item.flag("harmless")};
    for (const auto& member : item.members("when"))
      rule.when[member.first] = item["when"].texts(member.first);
    signature.rules.push_back(std::move(rule));
  }
  if (json.find("causes")) signature.rules.push_back({{}, json.texts("causes")});
  for (const Signature::Rule& rule : signature.rules) {
    for (const std::string& code : rule.causes) {
      if (!doctor_data.causes.contains(code)) json.fail("no cause is named " + code);
    }
  }
  return signature;
}

}  // namespace

DoctorData read_doctor_data(const std::vector<DataFile>& files) {
  DoctorData doctor_data;
  std::vector<JsonIn> signatures;
  for (const DataFile& file : files) {
    const JsonIn json = JsonIn::parse(file.text, file.origin, "bad_data");
    json.check_schema();
    json.allow_keys({"schema", "recipes", "openers", "tolerated", "torch_symbols", "helpers",
                     "causes", "signatures"});
    for (const JsonIn& item : json.items("recipes"))
      doctor_data.recipes.push_back(read_recipe(item));
    for (const JsonIn& item : json.items("openers"))
      doctor_data.openers.push_back(read_opener(item));
    for (const JsonIn& item : json.items("tolerated"))
      doctor_data.tolerated[item["name"].text()] = item.texts("sonames");
    for (const std::string& pattern : json.texts("torch_symbols"))
      doctor_data.torch_symbols.push_back(pattern);
    for (const auto& [name, item] : json.members("helpers"))
      doctor_data.helpers[name] = item.text();
    for (const auto& [code, item] : json.members("causes"))
      doctor_data.causes[code] = {item["summary"].text(), item["fix"].text()};
    for (const JsonIn& item : json.items("signatures")) signatures.push_back(item);
  }
  for (const JsonIn& item : signatures)
    doctor_data.signatures.push_back(read_signature(item, doctor_data));
  return doctor_data;
}

}  // namespace gpuenv
