#include "xspace/import/mindspore/pipeline.h"

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "rapidjson/document.h"
#include "xspace/base/error.h"
#include "xspace/import/mindspore/csv_input.h"
#include "xspace/import/mindspore/input.h"
#include "xspace/import/mindspore/json_input.h"

namespace xplainer::mindspore {
namespace {

using rapidjson::Value;

class PipelineReader {
 public:
  explicit PipelineReader(const std::string& path) : path_(path) {}

  Pipeline Read() {
    const rapidjson::Document document = ParseJson(ReadText(path_), path_);
    const std::optional<int64_t> interval_ms = Number(document, "sampling_interval");
    const Value* ops = Member(document, "op_info");
    if (!interval_ms) Fail("sampling_interval is missing");
    if (ops == nullptr || !ops->IsArray()) Fail("op_info is missing");
    for (const Value& entry : ops->GetArray()) {
      PipelineOp op = ReadOp(entry);
      op.sample_interval_ms = *interval_ms;
      work_left_ += kMostRepeats * Weight(op);
      ops_[op.id] = std::move(op);
    }
    if (!ops_.contains(0)) Fail("op_info has no op 0, the root of the pipeline");
    return BreadthFirst();
  }

 private:
  // An op with several parents is listed under each. Only a cycle repeats the whole so often.
  static constexpr int64_t kMostRepeats = 16;

  static int64_t Weight(const PipelineOp& op) {
    return 1 + std::ssize(op.children) + (op.queue_sizes ? std::ssize(*op.queue_sizes) : 0);
  }

  [[noreturn]] void Fail(std::string_view cause) const { throw InputError(path_, cause); }

  int64_t Whole(const Value& value, const char* name) const {
    if (value.IsInt64()) return value.GetInt64();
    constexpr double kLargestExact = 0x1p53;
    const double real = value.IsNumber() ? value.GetDouble() : NAN;
    if (real != std::trunc(real) || std::abs(real) > kLargestExact) {
      Fail(absl::StrCat(name, " holds something other than a whole number"));
    }
    return static_cast<int64_t>(real);
  }

  std::optional<int64_t> Number(const Value& object, const char* name) const {
    const Value* value = Member(object, name);
    return value != nullptr ? std::optional(Whole(*value, name)) : std::nullopt;
  }

  std::optional<std::vector<int64_t>> Numbers(const Value& object, const char* name) const {
    const Value* list = Member(object, name);
    if (list == nullptr) return std::nullopt;
    if (!list->IsArray()) Fail(absl::StrCat(name, " is not a list"));
    std::vector<int64_t> numbers;
    for (const Value& value : list->GetArray()) numbers.push_back(Whole(value, name));
    return numbers;
  }

  PipelineOp ReadOp(const Value& entry) const {
    const std::optional<int64_t> id = Number(entry, "op_id");
    if (!id) Fail("an entry of op_info has no op_id");
    PipelineOp op = {.id = *id,
                     .type = JsonText(Member(entry, "op_type")),
                     .workers = Number(entry, "num_workers"),
                     .children = Numbers(entry, "children").value_or(std::vector<int64_t>())};
    const Value* metrics = Member(entry, "metrics");
    if (const Value* queue = metrics != nullptr ? Member(*metrics, "output_queue") : nullptr) {
      op.queue_sizes = Numbers(*queue, "size");
      op.queue_length = Number(*queue, "length");
    }
    return op;
  }

  // Replaces each child that has no queue by its own children.
  std::vector<int64_t> QueuedChildren(std::vector<int64_t> candidates) {
    std::vector<int64_t> children;
    for (size_t next = 0; next < candidates.size(); ++next) {
      const auto found = ops_.find(candidates[next]);
      if (found == ops_.end()) continue;
      const PipelineOp& child = found->second;
      work_left_ -= Weight(child);
      if (work_left_ < 0) Fail("the children of the ops form a cycle");
      if (child.queue_sizes || child.queue_length) {
        children.push_back(child.id);
      } else {
        candidates.insert(candidates.end(), child.children.begin(), child.children.end());
      }
    }
    return children;
  }

  Pipeline BreadthFirst() {
    Pipeline pipeline = {ops_.at(0)};
    for (size_t next = 0; next < pipeline.size(); ++next) {
      const int64_t id = pipeline[next].id;
      if (pipeline[next].queue_length == 0) {
        Fail(absl::StrCat("the output queue of op ", id, " has length 0"));
      }
      const std::vector<int64_t> children = QueuedChildren(pipeline[next].children);
      pipeline[next].children = children;
      for (const int64_t child : children) pipeline.emplace_back(ops_.at(child)).parent = id;
    }
    return pipeline;
  }

  const std::string& path_;
  absl::flat_hash_map<int64_t, PipelineOp> ops_;
  int64_t work_left_ = 0;
};

std::optional<int64_t> OptionalCell(std::string_view cell) {
  return cell.empty() ? std::nullopt : std::optional(WholeNumber(cell));
}

std::vector<int64_t> ListCell(std::string_view cell) {
  std::vector<int64_t> numbers;
  for (const std::string_view item :
       absl::StrSplit(cell, absl::ByAnyChar("[], "), absl::SkipEmpty())) {
    numbers.push_back(WholeNumber(item));
  }
  return numbers;
}

}  // namespace

std::optional<double> PipelineOp::AverageQueueSize() const {
  if (!queue_sizes || queue_sizes->empty()) return std::nullopt;
  double sum = 0;
  for (const int64_t size : *queue_sizes) sum += static_cast<double>(size);
  return sum / static_cast<double>(queue_sizes->size());
}

std::optional<double> PipelineOp::QueueUsage() const {
  const std::optional<double> average = AverageQueueSize();
  if (!average || queue_length.value_or(0) == 0) return std::nullopt;
  return *average / static_cast<double>(*queue_length);
}

Pipeline ReadPipeline(const std::string& path) { return PipelineReader(path).Read(); }

Pipeline ReadPipelineTable(const std::string& path) {
  Pipeline pipeline;
  ForEachCsvRow(path, [&](const CsvRow& row) {
    const std::string& sizes = row["output_queue_size"];
    pipeline.push_back(
        {.id = WholeNumber(row["op_id"]),
         .type = row["op_type"],
         .workers = OptionalCell(row["num_workers"]),
         .queue_sizes = sizes.empty() ? std::nullopt : std::optional(ListCell(sizes)),
         .queue_length = OptionalCell(row["output_queue_length"]),
         .sample_interval_ms = WholeNumber(row["sample_interval"]),
         .parent = OptionalCell(row["parent_id"]),
         .children = ListCell(row["children_id"])});
  });
  if (pipeline.empty()) throw InputError(path, "the table has no rows");
  return pipeline;
}

}  // namespace xplainer::mindspore
