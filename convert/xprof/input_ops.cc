#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "convert/xprof/framework_ops.h"
#include "convert/xprof/input_analysis.h"
#include "xspace/base/time_span.h"

namespace xplainer::xprof {
namespace {

constexpr std::string_view kEnqueue = "Enqueue";
constexpr std::string_view kReadAhead = "Advanced file read";
constexpr std::string_view kReadOnDemand = "Demanded file read";
constexpr std::string_view kPreprocessing = "Preprocessing";
constexpr std::string_view kUnknown = "Unknown";

constexpr std::string_view kReaders[] = {"::TFRecord", "::TextLine", "::FixedLengthRecord",
                                         "::SSTable",  "::RecordIO", "::ArrayRecord"};
constexpr std::string_view kReadAheadStages[] = {"::MemoryReader", "::MemoryWriter", "::Interleave",
                                                 "::Prefetch", "::ParallelMap"};

std::string_view DatasetCategory(std::string_view name) {
  if (std::ranges::none_of(kReaders, [&](auto reader) { return name.ends_with(reader); })) {
    return kPreprocessing;
  }
  const auto contains = [&](auto stage) { return absl::StrContains(name, stage); };
  return std::ranges::any_of(kReadAheadStages, contains) ? kReadAhead : kReadOnDemand;
}

// Empty if the op is not one of the input's.
std::string_view InputCategory(const Op& op) {
  const std::string_view type = op.category();
  if (op.is_instruction()) return "";
  if (type == "Dataset") return DatasetCategory(op.name());
  if (type.starts_with("InfeedEnqueue") || type == "MemcpyHToD" ||
      absl::EqualsIgnoreCase(type, "enqueue")) {
    return kEnqueue;
  }
  if (absl::EqualsIgnoreCase(type, "read")) return kReadOnDemand;
  if (absl::EqualsIgnoreCase(type, "preprocessing")) return kPreprocessing;
  return absl::EqualsIgnoreCase(type, "unknown") ? kUnknown : "";
}

}  // namespace

void AddInputOps(const OpTable& host_ops,
                 tensorflow::profiler::InputPipelineAnalysisResult& result) {
  std::vector<const Op*> ops;
  std::map<std::string_view, int64_t> category_ps;
  int64_t total_ps = 0;
  for (const Op& op : host_ops.ops()) {
    const std::string_view category = InputCategory(op);
    if (category.empty()) continue;
    ops.push_back(&op);
    AddSaturating(category_ps[category], op.self_time_ps());
    AddSaturating(total_ps, op.self_time_ps());
  }
  SortOps(ops);
  for (const Op* op : ops) {
    tensorflow::profiler::InputOpDetails& details = *result.add_input_op_details();
    details.set_op_name(op->name());
    details.set_count(op->occurrences());
    details.set_time_in_ms(PsToMs(op->time_ps()));
    details.set_time_in_percent(100 * Share(op->time_ps(), total_ps));
    details.set_self_time_in_ms(PsToMs(op->self_time_ps()));
    details.set_self_time_in_percent(100 * Share(op->self_time_ps(), total_ps));
    details.set_category(std::string(InputCategory(*op)));
  }
  tensorflow::profiler::InputTimeBreakdown& breakdown = *result.mutable_input_time_breakdown();
  breakdown.set_enqueue_us(PsToUs(category_ps[kEnqueue]));
  breakdown.set_demanded_file_read_us(PsToUs(category_ps[kReadOnDemand]));
  breakdown.set_advanced_file_read_us(PsToUs(category_ps[kReadAhead]));
  breakdown.set_preprocessing_us(PsToUs(category_ps[kPreprocessing]));
  breakdown.set_unclassified_non_enqueue_us(PsToUs(category_ps[kUnknown]));
}

}  // namespace xplainer::xprof
