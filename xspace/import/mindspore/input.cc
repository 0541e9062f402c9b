#include "xspace/import/mindspore/input.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "xspace/base/error.h"
#include "xspace/base/gzip.h"
#include "xspace/base/text.h"
#include "xspace/import/folder/copy_marks.h"

namespace xplainer::mindspore {
namespace {

constexpr uint64_t kPieceBytes = 256 << 10;
constexpr std::string_view kCutOffWords = ": cut off: ";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

BadLine NotA(std::string_view expected, std::string_view text) {
  constexpr size_t kMostShown = 40;
  return {
      absl::StrCat("expected ", expected, ", not '", ValidUtf8(text.substr(0, kMostShown)), "'")};
}

// A slice may end within a character.
std::string ReadUnmended(const std::string& path) {
  const std::shared_ptr<const ByteSource> source = Inflated(OpenFile(path));
  std::string text = source->Copy({0, source->size()});
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

void NoteMissingSlices(Slices slices, Notes& notes) {
  for (size_t index = 1; index < slices.size(); ++index) {
    const JobFile& before = slices[index - 1];
    const JobFile& after = slices[index];
    if (before.stream != after.stream || !before.slice || after.slice <= *before.slice + 1)
      continue;
    notes.push_back(CutOffNote(before.path, "the slice after it is missing"));
  }
}

}  // namespace

std::string CutOffNote(std::string_view path, std::string_view consequence) {
  return absl::StrCat(path, kCutOffWords, consequence);
}

bool IsCutOffNote(std::string_view note) { return absl::StrContains(note, kCutOffWords); }

void ForEachRecord(Slices slices, size_t record_bytes, Notes& notes,
                   absl::FunctionRef<void(std::string_view)> visit) {
  std::string pending;
  std::string scratch;
  NoteMissingSlices(slices, notes);
  for (const JobFile& slice : slices) {
    std::shared_ptr<const ByteSource> source = OpenFile(slice.path);
    // Only by name: a record may start with gzip's signature.
    if (imports::WithoutCompression(slice.path) != slice.path) source = Inflated(source);
    for (uint64_t offset = 0; offset < source->size(); offset += kPieceBytes) {
      pending += source->Read({offset, std::min(kPieceBytes, source->size() - offset)}, scratch);
      size_t used = 0;
      for (; pending.size() - used >= record_bytes; used += record_bytes) {
        visit(std::string_view(pending).substr(used, record_bytes));
      }
      pending.erase(0, used);
    }
  }
  if (pending.empty()) return;
  notes.push_back(CutOffNote(
      slices.back().path,
      absl::StrCat("dropped a partial record of ", pending.size(), " bytes at the end")));
}

std::string ReadText(const std::string& path) { return ValidUtf8(ReadUnmended(path)); }

Error LineError(const std::string& path, size_t line, const BadLine& bad) {
  return InputError(path, absl::StrCat("line ", line, ": ", bad.cause));
}

void ForEachLine(Slices slices, Notes& notes, absl::FunctionRef<void(std::string_view)> visit) {
  std::string text;  // Starts with what the slice before left unfinished.
  std::string scratch;
  NoteMissingSlices(slices, notes);
  for (size_t index = 0; index < slices.size(); ++index) {
    const JobFile& slice = slices[index];
    const bool continues = index + 1 < slices.size() && slices[index + 1].stream == slice.stream;
    text += ReadUnmended(slice.path);
    std::string_view rest = text;
    for (size_t number = 1; !rest.empty(); ++number) {
      const auto end = std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; });
      const bool is_unfinished = end == rest.end();
      if (is_unfinished && continues) break;
      const std::string_view line = absl::StripAsciiWhitespace({rest.begin(), end});
      rest = {end, rest.end()};
      absl::ConsumePrefix(&rest, "\r");
      absl::ConsumePrefix(&rest, "\n");
      try {
        if (!line.empty()) visit(ValidUtf8(line, scratch));
      } catch (const BadLine& bad) {
        if (!is_unfinished || number == 1) throw LineError(slice.path, number, bad);
        notes.push_back(CutOffNote(slice.path, "dropped a partial line at the end"));
      }
    }
    text.erase(0, text.size() - rest.size());
  }
}

std::vector<std::string_view> Words(std::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

int64_t WholeNumber(std::string_view text) {
  int64_t number = 0;
  // pandas writes 7 as 7.0. Exponents are refused: a spreadsheet that wrote one dropped digits.
  if (!absl::SimpleAtoi(absl::StripSuffix(text, ".0"), &number)) throw NotA("a whole number", text);
  return number;
}

int64_t Tick(std::string_view text) {
  const int64_t tick = WholeNumber(text);
  if (static_cast<uint64_t>(tick) > kLargestTick) throw NotA("a time", text);
  return tick;
}

double RealNumber(std::string_view text) {
  double number = 0;
  if (!absl::SimpleAtod(text, &number) ||
      !(std::abs(number) <= static_cast<double>(kLargestTick))) {
    throw NotA("a number", text);
  }
  return number;
}

}  // namespace xplainer::mindspore
