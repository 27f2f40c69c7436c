#pragma once

// A small interpreter of PTX, for the stand-in driver. It knows the instructions that an
// element-wise kernel compiles to, and refuses all others.

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace standin::ptx {

// With the driver's error number.
struct Refusal : std::runtime_error {
  Refusal(int code, const std::string& why) : std::runtime_error(why), code(code) {}
  int code;
};

// "@!%p mad.lo.s32 %a, %b, %c, %d"
struct Instruction {
  std::string guard;  // Empty if it always runs.
  bool negated = false;
  std::string operation;  // "mad.lo"
  std::string type;       // "s32"
  std::vector<std::string> operands;
};

struct Parameter {
  std::string name;
  unsigned bits;
};

struct Module {
  int version = 0;  // 78 for 7.8.
  int target = 0;   // 70 for sm_70.
  std::string entry;
  std::vector<Parameter> parameters;
  std::map<std::string, unsigned> registers;  // To their bits.
  std::map<std::string, size_t> labels;
  std::vector<Instruction> code;
};

// 32 for "s32" or ".f32", 1 for "pred", 0 for what is no type.
unsigned bits_of(const std::string& type);
// Whether run() knows the instruction, with that type and that many operands.
bool is_known(const Instruction& instruction);

// One kernel. Throws on anything that it does not know, and on an undeclared register or label.
Module parse(const std::string& text);

struct Launch {
  unsigned grid[3];
  unsigned block[3];
  void** arguments;
  // Whether the kernel may touch these bytes.
  bool (*is_allocated)(std::uintptr_t address, size_t bytes);
};

// Runs the threads one after another. Throws on a wild address, a register that is read before it
// is written, and a thread that does not end.
void run(const Module& module, const Launch& launch);

}  // namespace standin::ptx
