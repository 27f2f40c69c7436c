#include <cmath>
#include <cstdlib>
#include <cstring>

#include "ptx.hpp"

namespace standin::ptx {
namespace {

using std::string;
using Bits = std::uint64_t;

Refusal fault(const string& why) { return {719, why}; }

float to_float(Bits bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

Bits from_float(float value) {
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

// The operands after the first, with signed ones extended to 64 bits.
struct Sources {
  Bits a, b, c;
  [[nodiscard]] bool less(const string& type) const {
    return type[0] == 's' ? static_cast<std::int64_t>(a) < static_cast<std::int64_t>(b) : a < b;
  }
};

struct Operation {
  const char* name;
  const char* types;  // The first letters of the types that it takes.
  size_t operands;
  Bits (*compute)(const Sources&, const string& type);  // Null if it is no plain computation.
};

// clang-format off
#define DOES(...) [](const Sources& s, [[maybe_unused]] const string& type) -> Bits { return __VA_ARGS__; }
const Operation operations[] = {
    {"mov", "bsuf", 2, DOES(s.a)},
    {"cvta.to.global", "u", 2, DOES(s.a)},
    {"cvt.s64", "s", 2, DOES(s.a)},
    {"cvt.rn.f32", "s", 2, DOES(from_float(static_cast<float>(static_cast<std::int64_t>(s.a))))},
    {"add", "su", 3, DOES(s.a + s.b)},
    {"sub", "su", 3, DOES(s.a - s.b)},
    {"shl", "b", 3, DOES(s.b < 64 ? s.a << s.b : 0)},
    {"mul.lo", "su", 3, DOES(s.a * s.b)},
    {"mul.wide", "su", 3, DOES(s.a * s.b)},
    {"mad.lo", "su", 4, DOES(s.a * s.b + s.c)},
    {"add", "f", 3, DOES(from_float(to_float(s.a) + to_float(s.b)))},
    {"sub", "f", 3, DOES(from_float(to_float(s.a) - to_float(s.b)))},
    {"mul", "f", 3, DOES(from_float(to_float(s.a) * to_float(s.b)))},
    {"fma.rn", "f", 4, DOES(from_float(std::fma(to_float(s.a), to_float(s.b), to_float(s.c))))},
    {"setp.eq", "su", 3, DOES(s.a == s.b)},
    {"setp.ne", "su", 3, DOES(s.a != s.b)},
    {"setp.lt", "su", 3, DOES(s.less(type))},
    {"setp.le", "su", 3, DOES(s.less(type) || s.a == s.b)},
    {"setp.gt", "su", 3, DOES(!s.less(type) && s.a != s.b)},
    {"setp.ge", "su", 3, DOES(!s.less(type))},
    {"ld.param", "bsuf", 2, nullptr},
    {"ld.global", "bsuf", 2, nullptr},
    {"st.global", "bsuf", 2, nullptr},
    {"bra", "", 1, nullptr},
    {"ret", "", 0, nullptr}};
// clang-format on

const Operation* operation_of(const Instruction& instruction) {
  for (const Operation& operation : operations) {
    const bool typed = instruction.type.empty()
                           ? *operation.types == '\0'
                           : std::strchr(operation.types, instruction.type[0]) != nullptr;
    if (instruction.operation == operation.name && typed &&
        instruction.operands.size() == operation.operands)
      return &operation;
  }
  return nullptr;
}

unsigned result_bits(const Instruction& instruction) {
  const string& name = instruction.operation;
  if (name.rfind("setp.", 0) == 0) return 1;
  if (name.rfind("cvt.", 0) == 0) return bits_of(name);
  return bits_of(instruction.type) * (name == "mul.wide" ? 2 : 1);
}

class Thread {
 public:
  Thread(const Module& module, const Launch& launch, Bits block, Bits thread)
      : module_(module), launch_(launch) {
    for (int axis = 0; axis < 3; ++axis) {
      const string suffix{'.', "xyz"[axis]};
      values_["%nctaid" + suffix] = launch.grid[axis];
      values_["%ntid" + suffix] = launch.block[axis];
      values_["%ctaid" + suffix] = block % launch.grid[axis];
      values_["%tid" + suffix] = thread % launch.block[axis];
      block /= launch.grid[axis];
      thread /= launch.block[axis];
    }
  }

  void run() {
    size_t next = 0;
    for (int steps = 0; next < module_.code.size(); ++steps) {
      if (steps == 10000) throw Refusal(702, "a thread does not end");
      const Instruction& now = module_.code[next++];
      if (!now.guard.empty() && (read(now.guard, "pred") != 0) == now.negated) continue;
      if (now.operation == "ret") return;
      if (now.operation == "bra") {
        next = module_.labels.at(now.operands[0]);
      } else {
        execute(now);
      }
    }
  }

 private:
  void check_width(const string& name, unsigned bits) const {
    const auto declared = module_.registers.find(name);
    if ((declared == module_.registers.end() ? 32 : declared->second) != bits)
      throw fault(name + " has not the width of its instruction");
  }

  // A register, a float by its bits (0f40000000) or a whole number.
  [[nodiscard]] Bits read(const string& operand, const string& type) const {
    if (operand.rfind("0f", 0) == 0) return std::strtoull(operand.c_str() + 2, nullptr, 16);
    if (operand[0] != '%') return static_cast<Bits>(std::strtoll(operand.c_str(), nullptr, 0));
    check_width(operand, bits_of(type));
    const auto value = values_.find(operand);
    if (value == values_.end()) throw fault(operand + " is read before it is written");
    return type == "s32" ? static_cast<Bits>(std::int64_t{static_cast<std::int32_t>(value->second)})
                         : value->second;
  }

  // "[%rd5]" or "[%rd5+8]"
  [[nodiscard]] void* place(const string& operand, size_t bytes) const {
    const size_t end = operand.find_first_of("+]");
    const Bits address = read(operand.substr(1, end - 1), "u64") + read(operand.substr(end), "s64");
    if (!launch_.is_allocated(address, bytes)) throw Refusal(700, "a wild address in " + operand);
    if (address % bytes != 0) throw Refusal(716, "a misaligned address in " + operand);
    return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  [[nodiscard]] const void* parameter(const string& operand, unsigned bits) const {
    for (size_t i = 0; i < module_.parameters.size(); ++i) {
      const Parameter& parameter = module_.parameters[i];
      if (operand == "[" + parameter.name + "]" && bits <= parameter.bits)
        return launch_.arguments[i];
    }
    throw fault("no such parameter: " + operand);
  }

  void execute(const Instruction& now) {
    const std::vector<string>& operands = now.operands;
    const unsigned bits = result_bits(now);
    Bits result = 0;
    if (now.operation == "st.global") {
      result = read(operands[1], now.type);
      std::memcpy(place(operands[0], bits / 8), &result, bits / 8);
      return;
    }
    if (now.operation == "ld.global") {
      std::memcpy(&result, place(operands[1], bits / 8), bits / 8);
    } else if (now.operation == "ld.param") {
      std::memcpy(&result, parameter(operands[1], bits), bits / 8);
    } else {
      const auto source = [&](size_t i) {
        return i < operands.size() ? read(operands[i], now.type) : 0;
      };
      result = operation_of(now)->compute({source(1), source(2), source(3)}, now.type);
    }
    check_width(operands[0], bits);
    values_[operands[0]] = bits == 64 ? result : result & ((Bits{1} << bits) - 1);
  }

  const Module& module_;
  const Launch& launch_;
  std::map<string, Bits> values_;
};

}  // namespace

bool is_known(const Instruction& instruction) { return operation_of(instruction) != nullptr; }

void run(const Module& module, const Launch& launch) {
  const Bits blocks = Bits{launch.grid[0]} * launch.grid[1] * launch.grid[2];
  const Bits threads = Bits{launch.block[0]} * launch.block[1] * launch.block[2];
  if (blocks == 0 || threads == 0 || threads > 1024) throw Refusal(1, "a launch of no such size");
  for (Bits i = 0; i < blocks * threads; ++i)
    Thread(module, launch, i / threads, i % threads).run();
}

}  // namespace standin::ptx
