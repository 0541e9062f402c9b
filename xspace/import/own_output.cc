#include "xspace/import/own_output.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xspace/base/error.h"
#include "xspace/base/file_stamp.h"
#include "xspace/base/gzip.h"
#include "xspace/base/text.h"
#include "xspace/import/formats.h"
#include "xspace/import/mindspore/job_files.h"
#include "xspace/import/stored_results.h"
#include "xspace/model/output_marks.h"

namespace xplainer::imports {
namespace {

using std::string_view_literals::operator""sv;

// No recorder ends a file's name so. The last is a tool's name; MindSpore adds the device to it.
constexpr std::string_view kOwnNameEndings[] = {kStoredSummary, kStoredTfData,
                                                "timeline_display.json"};

// We write none of these, and cannot look into them.
constexpr std::string_view kOpaqueSignatures[] = {
    "PK\x03\x04",                    // zip
    "\x28\xb5\x2f\xfd",              // Zstandard
    "\xfd\x37zXZ",                   // xz
    "BZh",                           // bzip2
    "\x04\x22\x4d\x18",              // LZ4
    "SQLite format 3",               // Nsight's export, and rocprof
    "NVIDIA Tegra Profiler Report",  // Nsight Systems
    "\xff\xfe{\0"sv,                 // JSON in UTF-16
    "\xff\xfe[\0"sv,
    "\xfe\xff\0{"sv,
    "\xfe\xff\0["sv,
};

std::string FirstBytes(const ByteSource& file, size_t count) {
  std::string head(count, '\0');
  head.resize(ContentStream(file).Read(head));
  return head;
}

bool OpensAsOwnTrace(std::string_view head) {
  if (head.starts_with(kTraceWindowOpening)) return true;
  if (!absl::ConsumePrefix(&head, kTraceOpening)) return false;
  if (head.starts_with(kTraceLossKey)) return true;
  return absl::ConsumePrefix(&head, kTraceEventsKey) &&
         (head.starts_with(kTraceFirstEvent) || head.starts_with("{}]"));
}

bool EndsWithProtoMark(const ByteSource& file) {
  return file.size() >= kProtoMark.size() &&
         file.Copy({file.size() - kProtoMark.size(), kProtoMark.size()}) == kProtoMark;
}

bool IsNamedAsRecording(const std::string& path) {
  const std::string_view name = absl::StripSuffix(path, ".gz");
  const auto ends_name = [&](const Format& format) {
    return !format.suffix.empty() && name.ends_with(format.suffix);
  };
  if (std::ranges::any_of(Formats(), ends_name) || path.ends_with(kStoredEvents)) return true;
  if (StoredStem(path)) return !path.ends_with(kStoredTrace);
  const std::optional<mindspore::JobFile> job_file = mindspore::JobFile::Named(path);
  if (!job_file) return false;
  return job_file->kind != mindspore::FileKind::kGraph || mindspore::IsGraphFile(path);
}

bool StartsAsRecording(std::string_view head) {
  constexpr size_t kTarSignatureOffset = 257;
  const auto starts_head = [&](std::string_view signature) { return head.starts_with(signature); };
  return std::ranges::any_of(Formats(),
                             [&](const Format& format) { return format.matches(head); }) ||
         std::ranges::any_of(kOpaqueSignatures, starts_head) ||
         absl::ClippedSubstr(head, kTarSignatureOffset).starts_with("ustar");
}

}  // namespace

bool IsOwnOutput(const ByteSource& file) {
  constexpr size_t kOpeningBytes = 256;
  const std::string_view name = absl::StripSuffix(file.path(), ".gz");
  const auto ends_name = [&](std::string_view ending) { return name.ends_with(ending); };
  return std::ranges::any_of(kOwnNameEndings, ends_name) || StampOf(file.path()).has_value() ||
         OpensAsOwnTrace(FirstBytes(file, kOpeningBytes)) || EndsWithProtoMark(file);
}

bool MayHoldRecording(const std::string& path) {
  constexpr size_t kSniffedBytes = 32 << 10;
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent) || std::filesystem::is_empty(path, absent)) {
    return false;
  }
  try {
    const std::shared_ptr<const ByteSource> file = OpenFile(path);
    if (IsOwnOutput(*file)) return false;
    // It is the file behind a link that would be replaced.
    return IsNamedAsRecording(std::filesystem::canonical(path, absent)) ||
           StartsAsRecording(FirstBytes(*file, kSniffedBytes));
  } catch (const Error&) {
    return true;
  }
}

std::optional<std::string> LossInOwnTrace(std::string_view head) {
  if (!absl::ConsumePrefix(&head, kTraceOpening) || !absl::ConsumePrefix(&head, kTraceLossKey)) {
    return std::nullopt;
  }
  return absl::StrCat(kExportedLoss, ValidUtf8(head.substr(0, head.find('"'))));
}

}  // namespace xplainer::imports
