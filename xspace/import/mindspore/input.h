#pragma once

// MindSpore's streams of fixed records and of lines.

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xspace/base/error.h"
#include "xspace/import/mindspore/job_files.h"

namespace xplainer::mindspore {

// What was skipped or guessed, one line each.
using Notes = std::vector<std::string>;
// The slices of a stream, in order. Not empty.
using Slices = std::span<const JobFile>;

// One tick of an Ascend device is 10 ns.
constexpr int64_t kTickPs = 10'000;
constexpr double kTicksPerUs = 100;
constexpr double kTicksPerMs = 1e5;
// Larger ticks are damage. Below it, differences cannot overflow.
constexpr uint64_t kLargestTick = uint64_t{1} << 62;

template <typename T>
T LittleEndian(std::string_view record, size_t offset) {
  T value = 0;
  std::memcpy(&value, record.data() + offset, sizeof value);
  return value;
}

// A note that says where a file ends early. ReadDevice counts such notes as losses.
std::string CutOffNote(std::string_view path, std::string_view consequence);
bool IsCutOffNote(std::string_view note);

// Streams records that may straddle slices. A partial one at the end is dropped as cut off.
void ForEachRecord(Slices slices, size_t record_bytes, Notes& notes,
                   absl::FunctionRef<void(std::string_view)> visit);

// The content, inflated if it is compressed, as valid UTF-8 without a byte-order mark.
std::string ReadText(const std::string& path);

// Thrown by a visitor of lines or rows. The reader adds the file and the line.
struct BadLine {
  std::string cause;
};

Error LineError(const std::string& path, size_t line, const BadLine& bad);

// Visits each line that is not blank, without the space around it. A bad last line that was cut
// short is dropped as cut off.
void ForEachLine(Slices slices, Notes& notes, absl::FunctionRef<void(std::string_view)> visit);

std::vector<std::string_view> Words(std::string_view line);
// These throw BadLine.
int64_t WholeNumber(std::string_view text);
int64_t Tick(std::string_view text);
double RealNumber(std::string_view text);

}  // namespace xplainer::mindspore
