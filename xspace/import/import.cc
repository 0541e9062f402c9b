#include "xspace/import/import.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xspace/base/error.h"
#include "xspace/base/gzip.h"
#include "xspace/base/shown_path.h"
#include "xspace/base/text.h"
#include "xspace/import/formats.h"
#include "xspace/import/own_output.h"
#include "xspace/import/stored_results.h"

namespace xplainer::imports {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeadBytes = 32 << 10;

// Richer than the Chrome trace that may lie beside them, and poorer than an XSpace.
constexpr Format kStoredResults = {.richness = 2};

std::string ReadHead(const ByteSource& source) {
  std::string head(kHeadBytes, '\0');
  head.resize(ContentStream(source).Read(head));
  return head;
}

const Format* FormatByContent(std::string_view head) {
  const auto found =
      std::ranges::find_if(Formats(), [&](const Format& format) { return format.matches(head); });
  return found != Formats().end() ? &*found : nullptr;
}

const Format* FormatByName(std::string_view name) {
  absl::ConsumeSuffix(&name, ".gz");
  const auto found = std::ranges::find_if(Formats(), [&](const Format& format) {
    return !format.suffix.empty() && name.ends_with(format.suffix);
  });
  return found != Formats().end() ? &*found : nullptr;
}

// A file that is named as a capture counts as one even if it is unreadable, so that its damage is
// reported rather than passed over.
const Format* FormatInFolder(const std::string& path) {
  if (StoredStem(path)) return &kStoredResults;
  try {
    const Format* format = FormatByContent(ReadHead(*OpenFile(path)));
    return format != nullptr ? format : FormatByName(path);
  } catch (const Error&) {
    return FormatByName(path);
  }
}

// A binary file that was decoded and saved as UTF-8 has U+FFFD where its other bytes were, and
// keeps its control characters.
bool WasRewrittenAsText(std::string_view head) {
  const std::string_view whole_characters = head.substr(0, head.find_last_of("\n\x08\x12"));
  return absl::StrContains(whole_characters, "\uFFFD") && absl::StrContains(head, '\x08') &&
         ValidUtf8(whole_characters) == whole_characters;
}

std::string WhyUnrecognised(const std::shared_ptr<const ByteSource>& source,
                            std::string_view head) {
  if (head.size() < kHeadBytes && InflatedUpToCut(source).is_cut_off)
    return std::string(kGzipCutOff);
  if (head.empty()) {
    return "the file is empty (recorders leave an empty file when a capture outgrows 2 GB; record "
           "fewer steps)";
  }
  if (head.starts_with("version https://git-lfs")) {
    return "a Git LFS pointer, not the capture itself; fetch it with `git lfs pull`";
  }
  std::string cause = "not a profile capture; expected";
  for (const Format& format : Formats()) {
    absl::StrAppend(&cause, &format == Formats().data() ? " " : " or ", format.name);
  }
  return cause;
}

std::string EventsPath(const std::string& path) {
  if (!StoredStem(path)) return path;
  if (std::optional<std::string> events = StoredBeside(path, kStoredEvents)) return *events;
  throw InputError(path,
                   "a stored result, without the events that this needs; `xplainer tools` lists "
                   "what the run can show");
}

void ReadFile(const std::shared_ptr<const ByteSource>& source, Capture& capture) {
  const std::string head = ReadHead(*source);
  const Format* format = FormatByContent(head);
  // Text mangles the lengths, and so may pass for a cut.
  try {
    if (format == nullptr) throw InputError(capture.path, WhyUnrecognised(source, head));
    format->read(source, capture);
    if (std::optional<std::string> loss = LossInOwnTrace(head)) capture.losses.push_back(*loss);
    if (capture.losses.empty() || !WasRewrittenAsText(head)) return;
  } catch (const Error&) {
    if (!WasRewrittenAsText(head)) throw;
  }
  throw InputError(capture.path,
                   "damaged: it was rewritten as text, which replaced bytes by U+FFFD; copy the "
                   "original again in binary mode");
}

// Of the first folder format that finds any.
std::vector<CaptureFile> DevicesAt(const std::string& path) {
  std::vector<CaptureFile> devices;
  for (const FolderFormat& format : FolderFormats()) {
    for (FileSet& set : format.find(path)) {
      devices.push_back({.host = absl::StrCat("device_", set.device),
                         .path = path,
                         .folder_format = &format,
                         .members = std::move(set)});
    }
    if (!devices.empty()) break;
  }
  return devices;
}

std::string SeriesOf(const CaptureFile& file) {
  const Format* format = FormatByName(file.path);
  if (format == nullptr || format->series_of == nullptr) return "";
  try {
    return format->series_of(file.host, ReadHead(*OpenFile(file.path)));
  } catch (const Error&) {
    return "";  // It is reported when it is read.
  }
}

// Successive recordings of one host would otherwise count as hosts that ran side by side.
void KeepNewestOfEachSeries(std::vector<CaptureFile>& captures) {
  std::map<std::string, std::vector<CaptureFile*>> by_series;
  for (CaptureFile& file : captures) by_series[SeriesOf(file)].push_back(&file);
  by_series.erase("");
  std::set<std::string> earlier;
  for (const auto& [series, files] : by_series) {
    if (files.size() == 1) continue;
    files.back()->note = absl::StrCat(files.back()->path, " is the newest of ", files.size(),
                                      " recordings of its host; name another's file to read that");
    for (const CaptureFile* file : std::span(files).first(files.size() - 1))
      earlier.insert(file->path);
  }
  std::erase_if(captures, [&](const CaptureFile& file) { return earlier.contains(file.path); });
}

}  // namespace

std::vector<std::string> CaptureFile::InputPaths() const {
  if (folder_format == nullptr) return WithAllStoredBeside(path);
  std::vector<std::string> paths = members.paths;
  if (!options.task_names_path.empty()) paths.push_back(options.task_names_path);
  return paths;
}

CaptureFile CaptureFile::At(std::string path) {
  if (std::vector<CaptureFile> devices = DevicesAt(path); !devices.empty()) return devices[0];
  const std::string name = fs::path(path).filename();
  std::string_view host = name;
  absl::ConsumeSuffix(&host, ".gz");
  if (const Format* format = FormatByName(name)) host.remove_suffix(format->suffix.size());
  host = StoredStem(name).value_or(host);
  absl::ConsumeSuffix(&host, ".json");
  return {.host = ValidUtf8(host.empty() ? name : host), .path = std::move(path)};
}

FolderContents ListCaptures(const std::string& folder) {
  std::error_code error;
  std::vector<std::pair<fs::path, const Format*>> files;
  std::vector<CaptureFile> devices = DevicesAt(folder);
  const int device_richness = devices.empty() ? 0 : devices[0].folder_format->richness;
  std::set<fs::path> claimed;
  for (const CaptureFile& device : devices) {
    claimed.insert(device.members.paths.begin(), device.members.paths.end());
  }
  int best_richness = device_richness;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    const bool hidden = entry->path().filename().native().starts_with('.');
    const bool is_broken_link = !entry->exists(ignored);
    if (hidden || !(entry->is_regular_file(ignored) || is_broken_link)) continue;
    if (claimed.contains(entry->path())) continue;
    const Format* format = FormatInFolder(entry->path());
    if (format != nullptr) best_richness = std::max(best_richness, format->richness);
    files.emplace_back(entry->path(), format);
  }
  if (error) throw InputError(folder, error.message());

  std::ranges::sort(files);
  FolderContents contents;
  for (const auto& [path, format] : files) {
    if (format != nullptr && format->richness == best_richness) {
      contents.captures.push_back(CaptureFile::At(path));
    } else {
      contents.skipped.push_back(path.filename());
    }
  }
  std::ranges::stable_sort(contents.captures, {}, &CaptureFile::host);
  // One of a host's stored results stands for all of its files.
  const auto repeats = std::ranges::unique(contents.captures, [](const auto& a, const auto& b) {
    return a.host == b.host && StoredStem(a.path).has_value();
  });
  contents.captures.erase(repeats.begin(), repeats.end());
  KeepNewestOfEachSeries(contents.captures);
  if (device_richness == best_richness) {
    contents.captures.insert(contents.captures.begin(), devices.begin(), devices.end());
  }
  return contents;
}

bool BelongsToParent(const std::string& folder) {
  return std::ranges::any_of(FolderFormats(), [&](const FolderFormat& format) {
    return format.belongs_to_parent(folder);
  });
}

void JoinCompanions(std::vector<CaptureFile>& files) {
  std::set<std::string> joined;
  for (CaptureFile& device : files) {
    if (device.folder_format == nullptr) continue;
    std::vector<std::string>& paths = device.members.paths;
    for (const CaptureFile& file : files) {
      if (file.folder_format != nullptr || !device.folder_format->takes(file.path)) continue;
      if (std::ranges::count(paths, file.path) == 0) paths.push_back(file.path);
      joined.insert(file.path);
    }
  }
  std::erase_if(files, [&](const CaptureFile& file) { return joined.contains(file.path); });
}

std::unique_ptr<Capture> ImportCapture(const CaptureFile& file) {
  auto capture = std::make_unique<Capture>();
  capture->host = file.host;
  capture->path = file.path;
  if (file.folder_format != nullptr && !file.content) {
    file.folder_format->read(file.members, file.options, *capture);
  } else {
    ReadFile(file.content ? file.content : OpenFile(EventsPath(file.path)), *capture);
  }
  if (!file.note.empty()) capture->notes.push_back(file.note);
  // They may name files, whose names can be any bytes.
  for (std::string& note : capture->notes) note = ValidUtf8(WithShownPaths(note));
  for (std::string& loss : capture->losses) {
    // A folder's reader names the file itself.
    loss = ValidUtf8(loss.starts_with(file.path) ? loss : absl::StrCat(file.path, ": ", loss));
    if (file.options.strict) throw Error(Error::Kind::kInput, loss);
    loss = WithShownPaths(loss);
    // Each rank may have a folder of its own, with files of the same name.
    if (!absl::StrContains(loss, file.host)) loss = absl::StrCat("host ", file.host, ": ", loss);
  }
  return capture;
}

}  // namespace xplainer::imports
