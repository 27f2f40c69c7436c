#include <nlohmann/json.hpp>

#include "model/json.hpp"

namespace gpuenv {

using nlohmann::ordered_json;

struct JsonOut::Value {
  ordered_json json = nullptr;
};

JsonOut::JsonOut() : value_(std::make_unique<Value>()) {}
JsonOut::JsonOut(const char* text) : JsonOut() { value_->json = text; }
JsonOut::JsonOut(const std::string& text) : JsonOut() { value_->json = text; }
JsonOut::JsonOut(const Version& version) : JsonOut(text_or_null(version.text())) {}
JsonOut::JsonOut(bool flag) : JsonOut() { value_->json = flag; }
JsonOut::JsonOut(std::uint64_t number) : JsonOut() { value_->json = number; }
JsonOut::JsonOut(const Strings& texts) : JsonOut() { value_->json = texts; }
JsonOut::JsonOut(const JsonOut& other) : value_(std::make_unique<Value>(*other.value_)) {}
JsonOut::JsonOut(JsonOut&& other) noexcept = default;
JsonOut::~JsonOut() = default;

JsonOut& JsonOut::operator=(JsonOut other) noexcept {
  value_.swap(other.value_);
  return *this;
}

JsonOut JsonOut::object(std::initializer_list<std::pair<std::string_view, JsonOut>> members) {
  JsonOut result;
  result.value_->json = ordered_json::object();
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

JsonOut JsonOut::array() {
  JsonOut result;
  result.value_->json = ordered_json::array();
  return result;
}

JsonOut JsonOut::copy_of(const JsonIn& json) {
  JsonOut result;
  result.value_->json = *static_cast<const nlohmann::json*>(json.value_);
  return result;
}

JsonOut JsonOut::text_or_null(const std::string& text) {
  return text.empty() ? JsonOut() : JsonOut(text);
}

JsonOut& JsonOut::set(std::string_view key, JsonOut value) {
  value_->json[std::string(key)] = std::move(value.value_->json);
  return *this;
}

JsonOut& JsonOut::set_if_any(std::string_view key, JsonOut value) {
  const ordered_json& json = value.value_->json;
  const bool empty = json.is_string() ? json.get_ref<const std::string&>().empty() : json.empty();
  return empty ? *this : set(key, std::move(value));
}

JsonOut& JsonOut::push(JsonOut value) {
  value_->json.push_back(std::move(value.value_->json));
  return *this;
}

// Paths need not be UTF-8, so bytes that are not become U+FFFD.
std::string JsonOut::pretty() const {
  return value_->json.dump(2, ' ', false, ordered_json::error_handler_t::replace) + "\n";
}

std::string JsonOut::line() const {
  return value_->json.dump(-1, ' ', false, ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace gpuenv
