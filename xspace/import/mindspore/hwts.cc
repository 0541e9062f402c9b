#include "xspace/import/mindspore/hwts.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace xplainer::mindspore {
namespace {

constexpr size_t kHwtsRecordBytes = 64;

std::optional<HwtsRecord> DecodeRecord(std::string_view bytes) {
  const auto flags = LittleEndian<uint8_t>(bytes, 0);
  const auto type = static_cast<HwtsRecord::Type>(flags & 7);
  if (type > HwtsRecord::kBlockCounters) return std::nullopt;
  const auto stream = LittleEndian<uint32_t>(bytes, 16);
  HwtsRecord record = {.type = type,
                       .count = uint32_t{flags} >> 4,
                       .core = LittleEndian<uint8_t>(bytes, 1),
                       .block = LittleEndian<uint16_t>(bytes, 4),
                       .key = TaskKey::Of(stream, LittleEndian<uint16_t>(bytes, 6)),
                       .stream = stream};
  const bool overflowed = (flags & 8) != 0;
  if (type != HwtsRecord::kBlockCounters) {
    record.tick = LittleEndian<uint64_t>(bytes, 8);
  } else if (!overflowed) {
    record.tick = LittleEndian<uint64_t>(bytes, 24);
  }
  return record;
}

// Nothing for the banner and the header.
std::optional<HwtsRecord> ParseRecord(std::string_view line) {
  if (line.starts_with("=") || line.starts_with("Type")) return std::nullopt;
  const auto* name = std::ranges::find_if(
      kHwtsTypeNames, [&](std::string_view known) { return line.starts_with(known); });
  if (name == std::end(kHwtsTypeNames)) throw BadLine{"not a record of the HWTS log"};
  const std::vector<std::string_view> words = Words(line.substr(name->size()));
  if (words.size() != 6) throw BadLine{"expected six fields after the record's type"};
  const auto number = [&](size_t index) {
    return static_cast<uint32_t>(WholeNumber(words[index]));
  };
  HwtsRecord record = {.type = static_cast<HwtsRecord::Type>(name - kHwtsTypeNames),
                       .count = number(0),
                       .core = number(1),
                       .block = number(2),
                       .key = TaskKey::Parse(words[3]),
                       .stream = number(5)};
  if (words[4] != "None" && !absl::SimpleAtoi(words[4], &record.tick.emplace())) {
    throw BadLine{"the cycle counter is not a whole number"};
  }
  return record;
}

int64_t TicksOfMs(std::string_view text) {
  const double ticks = RealNumber(text) * kTicksPerMs;
  if (std::abs(ticks) >= static_cast<double>(kLargestTick)) throw BadLine{"a time is out of range"};
  return std::llround(ticks);
}

}  // namespace

std::vector<JobFile> HwtsFiles(const JobFiles& files) {
  return files.Of(files.Has(FileKind::kHwts) ? FileKind::kHwts : FileKind::kHwtsText);
}

void ForEachHwtsRecord(Slices slices, Notes& notes,
                       absl::FunctionRef<void(const HwtsRecord&)> visit) {
  if (slices[0].kind == FileKind::kHwtsText) {
    return ForEachLine(slices, notes, [&](std::string_view line) {
      if (const std::optional<HwtsRecord> record = ParseRecord(line)) visit(*record);
    });
  }
  int64_t unknown = 0;
  ForEachRecord(slices, kHwtsRecordBytes, notes, [&](std::string_view bytes) {
    if (const std::optional<HwtsRecord> record = DecodeRecord(bytes)) return visit(*record);
    ++unknown;
  });
  if (unknown > 0) {
    notes.push_back(
        absl::StrCat(slices[0].path, ": skipped ", unknown, " record(s) of unknown type"));
  }
}

std::vector<Execution> FindExecutions(Slices log, const Framework& framework, Notes& notes) {
  std::vector<Execution> executions;
  // A stream runs one task at a time, but the log interleaves the streams.
  absl::flat_hash_map<uint32_t, size_t> running_by_stream;
  std::vector<bool> has_ended;
  ForEachHwtsRecord(log, notes, [&](const HwtsRecord& record) {
    if (record.type > HwtsRecord::kTaskEnd) return;
    const std::optional<OpIndex> op = framework.OpOfTask(record.key);
    if (!op) return;
    const uint64_t tick = record.tick.value_or(UINT64_MAX);
    const bool has_time = tick <= kLargestTick;
    const auto running = running_by_stream.extract(record.stream);
    if (record.type == HwtsRecord::kTaskStart) {
      if (has_time) running_by_stream[record.stream] = executions.size();
      executions.push_back({*op, record.stream, record.key, static_cast<int64_t>(tick)});
      has_ended.push_back(false);
    } else if (has_time && running && executions[running.mapped()].op == *op) {
      Execution& execution = executions[running.mapped()];
      execution.duration = static_cast<int64_t>(tick) - execution.start;
      has_ended[running.mapped()] = true;
    }
  });
  std::vector<Execution> ended;
  for (size_t index = 0; index < executions.size(); ++index) {
    if (has_ended[index]) ended.push_back(executions[index]);
  }
  if (ended.size() < executions.size()) {
    notes.push_back(absl::StrCat(log[0].path, ": left out ", executions.size() - ended.size(),
                                 " of ", executions.size(),
                                 " started task(s), whose end is not in the log"));
  }
  return ended;
}

std::vector<Execution> ReadExecutionList(Slices list, Framework& framework, Notes& notes) {
  std::vector<Execution> executions;
  ForEachLine(list, notes, [&](std::string_view line) {
    if (line.starts_with("op_name,")) return;
    const std::vector<std::string_view> fields = absl::StrSplit(line, ',');
    if (fields.size() < 4) throw BadLine{"expected an op's name, stream, start and duration"};
    const auto numbers = std::span(fields).last(3);
    Execution execution = {.stream = static_cast<uint32_t>(WholeNumber(numbers[0])),
                           .start = TicksOfMs(numbers[1]),
                           .duration = TicksOfMs(numbers[2])};
    execution.op = framework.OpNamed(line.substr(0, numbers[0].data() - line.data() - 1));
    executions.push_back(execution);
  });
  return executions;
}

}  // namespace xplainer::mindspore
