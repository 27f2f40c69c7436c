#pragma once

// Dependency specifiers of PEP 508, such as: jax[cuda12]>=0.4; sys_platform == "linux"

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace gpuenv {

struct Dependency {
  std::string name;  // In its normal form, as each of the extras is.
  Strings extras;
  std::string specifier;  // The text of a VersionRange.
  std::string url;
  std::string marker;  // The text for evaluate_marker.
};

// Takes a dependency apart, and throws if it cannot. The readers of the specifier and of the marker
// judge those.
Dependency parse_dependency(std::string_view text);

// The same with what pip adds: a path or a URL may stand alone, and then its "#egg=", its wheel or
// its last element gives the name. The version in a wheel's name becomes the specifier.
Dependency parse_pip_dependency(std::string_view text);

// The name that the text starts with, in its normal form; empty if there is none.
std::string leading_name(std::string_view text);

// Text that was copied from a web page, with plain spaces for its no-break and other wide ones.
std::string with_plain_spaces(std::string text);

}  // namespace gpuenv
