#include "xspace/import/mindspore/aicpu.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "xspace/base/gzip.h"
#include "xspace/base/text.h"
#include "xspace/import/mindspore/csv_input.h"

namespace xplainer::mindspore {
namespace {

constexpr size_t kAicpuRecordBytes = 128;
constexpr double kUsPerMs = 1000;

bool IsBinary(Slices slices) {
  std::string head;
  for (size_t index = 0; index < slices.size() && head.size() < 2; ++index) {
    std::string piece(2, '\0');
    piece.resize(ContentStream(*OpenFile(slices[index].path)).Read(piece));
    head += piece;
  }
  return head.starts_with("\x5A\x5A");
}

AicpuLog ReadBinary(Slices slices, const Framework& framework, Notes& notes) {
  AicpuLog log;
  int64_t unnamed = 0;
  ForEachRecord(slices, kAicpuRecordBytes, notes, [&](std::string_view record) {
    const auto task = LittleEndian<uint16_t>(record, 6);
    if (task >= kFirstUniqueTask) return;
    const TaskKey key = TaskKey::Of(LittleEndian<uint16_t>(record, 4), task);
    const std::optional<OpIndex> op = framework.OpOfTask(key);
    unnamed += op ? 0 : 1;
    const auto word = [&](size_t offset) { return LittleEndian<uint64_t>(record, offset); };
    log.runs.push_back({
        .name = op ? std::string(LastComponent(framework.ops[*op].full_name)) : key.Text(),
        .total_ms = LittleEndian<uint32_t>(record, 112) / kUsPerMs,
        .dispatch_ms = LittleEndian<uint32_t>(record, 108) / kUsPerMs,
        .execution_ms = static_cast<double>(static_cast<int64_t>(word(48) - word(8))) / kUsPerMs,
        .start_us = static_cast<double>(word(16)) / kTicksPerUs,
        .end_us = static_cast<double>(word(56)) / kTicksPerUs,
    });
  });
  if (unnamed > 0) {
    notes.push_back(absl::StrCat(slices[0].path, ": ", unnamed,
                                 " task(s) have no name and go by their key; give --task-names"));
  }
  return log;
}

std::string_view FieldValue(std::string_view field) {
  return absl::StripAsciiWhitespace(field.substr(field.rfind(':') + 1));
}

// "MICROSECONDS TICK", or in old logs "MICROSECONDS".
struct Instant {
  double us = 0;
  std::optional<double> tick;

  static Instant Parse(std::string_view field) {
    const std::vector<std::string_view> words = Words(FieldValue(field));
    if (words.empty()) throw BadLine{"a time is missing"};
    return {RealNumber(words[0]),
            words.size() > 1 ? std::optional(RealNumber(words[1])) : std::nullopt};
  }
};

// The N of "KEY=N us", in milliseconds.
double TimeMs(std::string_view message, std::string_view key) {
  const size_t found = message.find(key);
  const size_t unit = message.find("us", found);
  if (unit == std::string_view::npos) throw BadLine{"a duration is missing"};
  return RealNumber(message.substr(found, unit - found).substr(key.size())) / kUsPerMs;
}

void AddTextRun(std::string_view node, std::string_view thread, AicpuLog& log) {
  const std::vector<std::string_view> fields = absl::StrSplit(node, ',');
  if (fields.size() != 3 && fields.size() != 6) throw BadLine{"an unknown form"};
  const std::string_view name = FieldValue(fields[0]);
  const Instant start = Instant::Parse(fields[1]);
  const Instant end = Instant::Parse(fields.back());
  if (log.runs.empty()) log.is_old = !start.tick;
  const auto shown_us = [&](const Instant& instant) {
    return instant.tick && !log.is_old ? *instant.tick / kTicksPerUs : instant.us;
  };
  log.runs.push_back({.name = ValidUtf8(fields.size() == 6 ? TypeInName(name) : name),
                      .total_ms = TimeMs(thread, "totalTime="),
                      .dispatch_ms = TimeMs(thread, "dispatchTime="),
                      .execution_ms = (end.us - start.us) / kUsPerMs,
                      .start_us = shown_us(start),
                      .end_us = shown_us(end)});
}

AicpuLog ReadMessages(Slices slices, Notes& notes) {
  std::string text;
  for (const JobFile& slice : slices) text += ReadText(slice.path);
  AicpuLog log;
  int64_t skipped = 0;
  std::string_view before;
  for (const std::string_view message : absl::StrSplit(text, '\0')) {
    try {
      if (absl::StrContains(before, "Node") && absl::StrContains(message, "Thread")) {
        AddTextRun(before, message, log);
      }
    } catch (const BadLine&) {
      ++skipped;
    }
    before = message;
  }
  if (skipped > 0) {
    notes.push_back(absl::StrCat(slices[0].path, ": skipped ", skipped,
                                 " record(s) that are partial or of an unknown form"));
  }
  return log;
}

// Both stored forms have the same columns: a number, the name, then the times.
void AddStoredRun(std::span<const std::string_view> fields, AicpuLog& log) {
  if (fields.size() != 6 && fields.size() != 7) throw BadLine{"expected six or seven fields"};
  log.is_old = fields.size() == 6;
  log.runs.push_back({.name = std::string(fields[1]),
                      .total_ms = RealNumber(fields[2]),
                      .dispatch_ms = RealNumber(fields[3]),
                      .execution_ms = log.is_old ? 0 : RealNumber(fields[4]),
                      .start_us = RealNumber(fields[fields.size() - 2]),
                      .end_us = RealNumber(fields.back())});
}

}  // namespace

AicpuLog ReadStoredAicpu(const JobFiles& files, Notes& notes) {
  AicpuLog log;
  if (files.Has(FileKind::kAicpuText)) {
    ForEachLine(files.Of(FileKind::kAicpuText), notes, [&](std::string_view line) {
      if (line.starts_with("serial_number") || line.starts_with("AI CPU Total")) return;
      AddStoredRun(Words(line), log);
    });
  } else if (files.Has(FileKind::kAicpuTable)) {
    ForEachCsvRow(files.Of(FileKind::kAicpuTable)[0].path, [&](const CsvRow& row) {
      std::vector<std::string_view> fields;
      for (const char* column : {"serial_number", "op_type", "total_time", "dispatch_time"}) {
        fields.emplace_back(row[column]);
      }
      if (row.Has("execution_time")) fields.emplace_back(row["execution_time"]);
      fields.insert(fields.end(), {row["run_start"], row["run_end"]});
      AddStoredRun(fields, log);
    });
  }
  return log;
}

std::vector<JobFile> RawAicpuFiles(const JobFiles& files) {
  return files.Of(files.Has(FileKind::kAicpu) ? FileKind::kAicpu : FileKind::kAicpuFallback);
}

AicpuLog ReadAicpu(Slices raw, const Framework& framework, Notes& notes) {
  return IsBinary(raw) ? ReadBinary(raw, framework, notes) : ReadMessages(raw, notes);
}

}  // namespace xplainer::mindspore
