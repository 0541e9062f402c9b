#include "xspace/import/mindspore/step_trace.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "xspace/base/error.h"
#include "xspace/import/mindspore/csv_input.h"

namespace xplainer::mindspore {
namespace {

constexpr size_t kStepRecordBytes = 20;
constexpr uint64_t kStepEndTag = 255;

struct Mark {
  int64_t tag = 0;
  int64_t tick = 0;
};

// The marks of a step that has not ended yet.
struct OpenStep {
  bool was_opened = false;
  std::optional<int64_t> forward_start;
  std::optional<int64_t> backward_end;
  std::vector<uint16_t> streams;  // In order of appearance.
  absl::flat_hash_map<uint16_t, std::vector<Mark>> marks;
};

class StepTraceReader {
 public:
  StepTraceReader(const std::string& path, const Framework& framework)
      : path_(path), framework_(framework) {
    // Such a job's first step only sets up its input queue.
    skips_step_ = std::ranges::any_of(framework.ops, [](const Op& op) {
      return (op.task || !op.is_described) && op.full_name.starts_with("Default/InitDataSetQueue");
    });
  }

  void Read(std::string_view record) {
    const auto tag = LittleEndian<uint64_t>(record, 0);
    const auto stream = LittleEndian<uint16_t>(record, 10);
    const auto raw_tick = LittleEndian<uint64_t>(record, 12);
    if (tag == 0 || tag > kStepEndTag) return Open(tag);
    if (raw_tick > kLargestTick) throw InputError(path_, "damaged: a time is out of range");
    const auto tick = static_cast<int64_t>(raw_tick);
    if (tag == kStepEndTag) return End(tick);
    if (tag == kForwardStartTag) {
      open_.forward_start = tick;
    } else if (tag == kBackwardEndTag) {
      open_.backward_end = tick;
    } else {
      if (!open_.marks.contains(stream)) open_.streams.push_back(stream);
      open_.marks[stream].push_back({static_cast<int64_t>(tag), tick});
    }
  }

  std::vector<Step> Finish(const std::string& last_path, Notes& notes) && {
    if (open_.was_opened || open_.forward_start) {
      notes.push_back(CutOffNote(last_path, "the last step has no end, and is left out"));
    }
    if (incomplete_steps_ > 0) {
      notes.push_back(absl::StrCat(path_, ": left out ", incomplete_steps_,
                                   " step(s) without a forward start, a backward end or an end"));
    }
    if (unpaired_streams_ > 0) {
      notes.push_back(absl::StrCat(path_, ": left out a stream's collectives ", unpaired_streams_,
                                   " time(s), because a start or an end is missing"));
    }
    return std::move(steps_);
  }

 private:
  void Open(uint64_t job_id) {
    if (job_id_ != 0 && job_id != job_id_) {
      throw InputError(path_, absl::StrCat("job mismatch: the steps of job ", job_id_,
                                           " are followed by those of job ", job_id));
    }
    job_id_ = job_id;
    if (open_.was_opened) {
      ++incomplete_steps_;
      previous_end_.reset();
    }
    open_ = {.was_opened = true};
  }

  void End(int64_t tick) {
    const OpenStep ended = std::exchange(open_, {});
    const std::optional<int64_t> start = std::exchange(previous_end_, tick);
    if (std::exchange(skips_step_, false)) return;
    ++ended_steps_;
    if (!ended.forward_start || !ended.backward_end) {
      ++incomplete_steps_;
      return;
    }
    steps_.push_back({ended_steps_, start.value_or(*ended.forward_start), *ended.forward_start,
                      *ended.backward_end, tick, Collectives(ended)});
  }

  std::vector<Collective> Collectives(const OpenStep& step) {
    std::vector<Collective> collectives;
    for (const uint16_t stream : step.streams) {
      const std::vector<Mark>& marks = step.marks.at(stream);
      if (marks.size() % 2 != 0) {
        ++unpaired_streams_;
        continue;
      }
      for (int64_t index = 0; index < std::ssize(marks) / 2; ++index) {
        const Mark start = marks[2 * index];
        const Mark end = marks[2 * index + 1];
        const auto point = framework_.points.find(start.tag);
        collectives.push_back(
            {.stream = stream,
             .index = index,
             .start = start.tick,
             .end = end.tick,
             .tags_match = start.tag % 2 == 1 && end.tag == start.tag + 1,
             .type =
                 std::string(point != framework_.points.end() ? TypeInName(point->second) : "")});
      }
    }
    return collectives;
  }

  const std::string& path_;
  const Framework& framework_;
  bool skips_step_ = false;
  uint64_t job_id_ = 0;
  OpenStep open_;
  std::optional<int64_t> previous_end_;
  int64_t ended_steps_ = 0;
  int64_t incomplete_steps_ = 0;
  int64_t unpaired_streams_ = 0;
  std::vector<Step> steps_;
};

// The collective whose start is in a column, and where its end is.
struct CollectiveColumns {
  Collective collective;
  size_t start_column = 0;
  size_t end_column = 0;
};

// Columns are named stream_STREAM_parallel_INDEX or stream_STREAM_INDEX_TYPE, then _start_point.
std::vector<CollectiveColumns> FindCollectiveColumns(std::span<const std::string> header) {
  absl::flat_hash_map<std::string_view, size_t> positions;
  for (size_t column = 0; column < header.size(); ++column) positions[header[column]] = column;
  std::vector<CollectiveColumns> found;
  for (const std::string& base : header) {
    const auto start = positions.find(base + "_start_point");
    const auto end = positions.find(base + "_end_point");
    const std::vector<std::string_view> parts = absl::StrSplit(base, absl::MaxSplits('_', 3));
    if (start == positions.end() || end == positions.end() || parts.size() != 4) continue;
    const bool is_2020 = parts[2] == "parallel";
    const bool has_type = !is_2020 && parts[3] != "parallel";
    found.push_back({{.stream = WholeNumber(parts[1]),
                      .index = WholeNumber(parts[is_2020 ? 3 : 2]),
                      .type = std::string(has_type ? parts[3] : "")},
                     start->second,
                     end->second});
  }
  return found;
}

}  // namespace

std::vector<Step> ReadStepTrace(Slices slices, const Framework& framework, Notes& notes) {
  const bool has_order =
      std::ranges::all_of(slices, [](auto& file) { return file.slice.has_value(); });
  if (slices.size() > 1 && !has_order) {
    throw InputError(
        slices[0].path,
        "several step-trace files have no order; their names must end in slice_NUMBER");
  }
  StepTraceReader reader(slices[0].path, framework);
  ForEachRecord(slices, kStepRecordBytes, notes,
                [&](std::string_view record) { reader.Read(record); });
  return std::move(reader).Finish(slices.back().path, notes);
}

std::vector<Step> ReadStepTable(const std::string& path, Notes& notes) {
  bool has_mean = false;
  std::vector<Step> steps;
  std::vector<CollectiveColumns> columns;
  ForEachCsvRow(path, [&](const CsvRow& row) {
    const std::string& number = row["step_num"];
    has_mean = number == "-" || number == "0";
    if (has_mean) return;
    if (steps.empty()) columns = FindCollectiveColumns(row.header());
    Step step = {WholeNumber(number), Tick(row["start_point"]), Tick(row["fp_point"]),
                 Tick(row["bp_point"]), Tick(row["end_point"])};
    for (const CollectiveColumns& column : columns) {
      Collective collective = column.collective;
      collective.start = Tick(row[column.start_column]);
      collective.end = Tick(row[column.end_column]);
      if (collective.start != 0) step.collectives.push_back(std::move(collective));
    }
    steps.push_back(std::move(step));
  });
  if (!has_mean) notes.push_back(CutOffNote(path, "the table lacks its last row, the mean"));
  return steps;
}

}  // namespace xplainer::mindspore
