#pragma once

#include <span>
#include <string>
#include <string_view>

namespace xplainer::inline base {

// `bytes` if it is valid UTF-8; otherwise a copy in `scratch` with U+FFFD for each bad byte.
std::string_view ValidUtf8(std::string_view bytes, std::string& scratch);
std::string ValidUtf8(std::string_view bytes);

// Text that is safe on one line of a terminal: control characters become escapes such as \x1b.
std::string TerminalSafe(std::string_view text);

// Text that is safe in HTML content and in quoted attributes.
std::string HtmlEscaped(std::string_view text);

// The shortest decimal that reads back as `value`, as Python prints it: 1.0, 1e-05, 1e+16.
std::string ShortestDecimal(double value);

// "; did you mean NAME?" if one of `names` is close to `typed`; otherwise empty.
std::string DidYouMean(std::string_view typed, std::span<const std::string_view> names);

}  // namespace xplainer::inline base
