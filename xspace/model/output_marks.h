#pragma once

// What sets xplainer's outputs apart from recordings of the same format, and how they keep a loss.

#include <string>
#include <string_view>

namespace xplainer::inline model {

// Ends an XSpace or a result message. It is a text in field 1999, which other readers pass over.
constexpr std::string_view kProtoMark = "\xfa\x7c\x13written by xplainer";

// Starts each of an exported XSpace's warnings that stands for a loss, so XProf shows it too.
constexpr std::string_view kExportedLoss = "exported with a loss: ";

// The loss of an export keeps its words when it is exported again.
inline std::string AsExportedLoss(std::string_view loss) {
  const size_t carried = loss.find(kExportedLoss);
  if (carried != std::string_view::npos) return std::string(loss.substr(carried));
  return std::string(kExportedLoss).append(loss);
}

// A Chrome trace is told by its opening, so that its values can stay equal to XProf's. Recorders
// write no line end here, and XProf follows it with sorted keys.
constexpr std::string_view kTraceOpening =
    R"({"displayTimeUnit":"ns","metadata":{"highres-ticks":true},)"
    "\n";
// After the opening comes a loss, if there is one. Its text has no quote or backslash.
constexpr std::string_view kTraceLossKey = R"("xplainerLoss":")";
constexpr std::string_view kTraceEventsKey = "\"traceEvents\":[\n";
constexpr std::string_view kTraceFirstEvent = R"({"ph":"M","name":)";
// A window of the timeline, which no recorder writes.
constexpr std::string_view kTraceWindowOpening =
    R"({"displayTimeUnit":"ns","metadata":{"highres-ticks":true},"codeLink":"",)";

}  // namespace xplainer::inline model
