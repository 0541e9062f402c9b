#pragma once

// Numbers and lists as they stand in a sentence.

#include <string>
#include <string_view>
#include <vector>

namespace xplainer::explain {

// "a", "a and b" or "a, b and c"; `conjunction` may also be "or".
std::string Listed(const std::vector<std::string>& items, std::string_view conjunction = "and");
// "Do a, b, or c." of the remedies "do a", "b" and "c".
std::string OneOf(const std::vector<std::string>& remedies);
// "1 step" or "3 steps".
std::string Counted(double count, std::string_view noun);
// As one word of a shell's command line.
std::string ShellWord(std::string_view text);

// With three significant digits or so: "0.123 ms", "12.3 ms", "1234 ms".
std::string FormatMs(double ms);
std::string FormatBytes(double bytes);

// "second", "third", "10th".
std::string Ordinal(int number);

}  // namespace xplainer::explain
