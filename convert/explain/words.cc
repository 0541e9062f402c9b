#include "convert/explain/words.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace xplainer::explain {

std::string Listed(const std::vector<std::string>& items, std::string_view conjunction) {
  if (items.size() < 2) return items.empty() ? "" : items[0];
  return absl::StrCat(absl::StrJoin(items.begin(), items.end() - 1, ", "), " ", conjunction, " ",
                      items.back());
}

std::string OneOf(const std::vector<std::string>& remedies) {
  std::string text = absl::StrJoin(remedies.begin(), remedies.end() - 1, ", ");
  absl::StrAppend(&text, text.empty() ? "" : ", or ", remedies.back(), ".");
  text[0] = absl::ascii_toupper(text[0]);
  return text;
}

std::string Counted(double count, std::string_view noun) {
  const double whole = std::round(count);
  return absl::StrFormat("%.0f %s%s", whole, noun, whole == 1 ? "" : "s");
}

std::string ShellWord(std::string_view text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-' || c == '/';
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

std::string FormatMs(double ms) {
  const double size = std::abs(ms);
  int decimals = 0;
  for (const double limit : {100.0, 10.0, 1.0}) decimals += size < limit ? 1 : 0;
  return absl::StrFormat("%.*f ms", size == 0 ? 0 : decimals, ms);
}

std::string FormatBytes(double bytes) {
  constexpr double kMib = 1 << 20;
  constexpr double kGib = 1 << 30;
  return std::abs(bytes) >= kGib ? absl::StrFormat("%.2f GiB", bytes / kGib)
                                 : absl::StrFormat("%.2f MiB", bytes / kMib);
}

std::string Ordinal(int number) {
  constexpr std::string_view kWords[] = {"second", "third", "fourth", "fifth"};
  if (number >= 2 && number <= 5) return std::string(kWords[number - 2]);
  constexpr std::string_view kEndings[] = {"th", "st", "nd", "rd"};
  const bool is_regular = number % 10 > 3 || number % 100 / 10 == 1;
  return absl::StrCat(number, kEndings[is_regular ? 0 : number % 10]);
}

}  // namespace xplainer::explain
