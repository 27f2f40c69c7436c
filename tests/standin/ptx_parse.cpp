#include <cstdlib>
#include <cstring>

#include "ptx.hpp"

namespace standin::ptx {
namespace {

using std::string;

Refusal invalid(const string& why) { return {218, why}; }

int number(const string& text) { return static_cast<int>(std::strtol(text.c_str(), nullptr, 10)); }

// Words, and each of "(){};" by itself. Commas only separate.
class Tokens {
 public:
  explicit Tokens(const string& text) {
    for (size_t at = text.find_first_not_of(gaps); at != string::npos;
         at = text.find_first_not_of(gaps, at)) {
      if (text.compare(at, 2, "//") == 0) {
        at = text.find('\n', at);
        continue;
      }
      const size_t end = std::strchr("(){};", text[at]) != nullptr
                             ? at + 1
                             : text.find_first_of(string(gaps) + "(){};", at);
      tokens_.push_back(text.substr(at, end - at));
      at = end;
    }
  }

  string take() {
    if (next_ == tokens_.size()) throw invalid("the text ends early");
    return tokens_[next_++];
  }
  bool take(const string& token) {
    const bool there = next_ < tokens_.size() && tokens_[next_] == token;
    next_ += there ? 1 : 0;
    return there;
  }
  void expect(const string& token) {
    if (!take(token)) throw invalid("expected " + token + ", not " + take());
  }

 private:
  static constexpr const char* gaps = " \t\r\n,";
  std::vector<string> tokens_;
  size_t next_ = 0;
};

unsigned take_type(Tokens& tokens) {
  const string type = tokens.take();
  if (bits_of(type) == 0) throw invalid("unknown type " + type);
  return bits_of(type);
}

// "%r<6>" declares %r0 to %r5.
void declare(Tokens& tokens, Module& module) {
  const unsigned bits = take_type(tokens);
  while (!tokens.take(";")) {
    const string name = tokens.take();
    const size_t bracket = name.find('<');
    if (bracket == string::npos) module.registers[name] = bits;
    for (int i = 0; bracket != string::npos && i < number(name.substr(bracket + 1)); ++i)
      module.registers[name.substr(0, bracket) + std::to_string(i)] = bits;
  }
}

Instruction read_instruction(string word, Tokens& tokens) {
  Instruction instruction;
  if (word[0] == '@') {
    instruction.negated = word[1] == '!';
    instruction.guard = word.substr(instruction.negated ? 2 : 1);
    word = tokens.take();
  }
  const size_t dot = word.rfind('.');
  const bool typed = dot != string::npos && bits_of(word.substr(dot)) > 0;
  instruction.operation = typed ? word.substr(0, dot) : word;
  instruction.type = typed ? word.substr(dot + 1) : "";
  while (!tokens.take(";")) instruction.operands.push_back(tokens.take());
  if (!is_known(instruction)) throw invalid("unknown instruction " + word);
  return instruction;
}

void check_names(const Module& module, const Instruction& instruction) {
  std::vector<string> names = instruction.operands;
  names.push_back(instruction.guard);
  for (const string& operand : names) {
    const size_t start = operand.find('%');
    if (start == string::npos || operand.find('.') != string::npos) continue;  // As in %tid.x.
    const string name = operand.substr(start, operand.find_first_of("+]") - start);
    if (module.registers.count(name) == 0) throw invalid("undeclared register " + name);
  }
  if (instruction.operation == "bra" && module.labels.count(instruction.operands[0]) == 0)
    throw invalid("unknown label " + instruction.operands[0]);
}

}  // namespace

unsigned bits_of(const string& type) {
  const string name = type.substr(type.rfind('.') + 1);
  if (name == "pred") return 1;
  for (const char* known : {"b32", "s32", "u32", "f32", "b64", "s64", "u64"}) {
    if (name == known) return static_cast<unsigned>(number(name.substr(1)));
  }
  return 0;
}

Module parse(const string& text) {
  Tokens tokens(text);
  Module module;
  tokens.expect(".version");
  const string version = tokens.take();
  module.version = number(version) * 10 + number(version.substr(version.find('.') + 1));
  tokens.expect(".target");
  const string target = tokens.take();
  if (target.rfind("sm_", 0) != 0) throw invalid("unknown target " + target);
  module.target = number(target.substr(3));
  for (const char* token : {".address_size", "64", ".visible", ".entry"}) tokens.expect(token);
  module.entry = tokens.take();
  tokens.expect("(");
  while (!tokens.take(")")) {
    tokens.expect(".param");
    const unsigned bits = take_type(tokens);
    // These only describe what a pointer points to.
    if (tokens.take(".ptr") && tokens.take(".align")) tokens.take();
    module.parameters.push_back({tokens.take(), bits});
  }
  tokens.expect("{");
  while (!tokens.take("}")) {
    const string word = tokens.take();
    if (word == ".reg") {
      declare(tokens, module);
    } else if (word.back() == ':') {
      module.labels[word.substr(0, word.size() - 1)] = module.code.size();
    } else {
      module.code.push_back(read_instruction(word, tokens));
    }
  }
  for (const Instruction& instruction : module.code) check_names(module, instruction);
  return module;
}

}  // namespace standin::ptx
