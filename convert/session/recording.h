#pragma once

// What is known of a file, or of a MindSpore device's files, before it is imported.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convert/session/name_clues.h"
#include "xspace/import/folder/file_tree.h"
#include "xspace/import/folder/recording_header.h"
#include "xspace/import/import.h"

namespace xplainer::session {

// One host of a stored summary.
struct SummarizedHost {
  std::string name;
  uint64_t checksum = 0;
};

struct Recording {
  // Recordings of different kinds are never one run.
  enum class Kind : uint8_t {
    kForeign,
    kXSpace,  // Named after its host. Also Riegeli files, and the traces made from XSpaces.
    kTrace,   // One process's, with any name.
    kJob,     // A device of a folder format.
    kStoredResults,
    kSummary,
    kGraph,
  };
  // Of the files in a folder, and of the runs in a log directory, only the best standing counts.
  enum class Standing : uint8_t {
    kRecorded,
    kRecordersResult,
    kByProduct,  // Our own outputs, graphs, and the like.
  };
  enum class State : uint8_t {
    kUnopened,  // Known by its name, and taken to be readable.
    kReadable,
    kBlank,      // Empty or forbidden.
    kOtherJson,  // Whole, and no trace.
    kUnrecognised,
  };

  imports::CaptureFile file;
  imports::TreeEntry entry;
  std::string folder;
  NameClues name;
  Kind kind = Kind::kForeign;
  Standing standing = Standing::kRecorded;
  State state = State::kUnopened;
  bool is_own_output = false;
  std::string_view form;  // Of one that is not read, such as "a zip archive"; may be empty.
  size_t head_hash = 0;
  // An XSpace's is empty until ReadTime.
  imports::RecordingHeader header;
  bool was_time_read = false;
  std::vector<SummarizedHost> summarized_hosts;

  // From the names of the folders above it.
  std::string place;  // The folder, with '*' for a part that holds only this rank's files.
  std::optional<int64_t> folder_rank;
  std::string own_folder;  // The name of a folder that is only this host's; may be empty.
  std::optional<int64_t> folder_time_ns;
  std::string clue_path;  // A file whose name gave the rank; may be empty.

  // Who recorded it. The recordings of one seat are one host's.
  std::string seat;

  bool is_readable() const { return state == State::kUnopened || state == State::kReadable; }
  // What it states, or else what its name or folder says.
  std::optional<int64_t> Rank() const;

  // By its name alone.
  static Recording Of(const std::string& path, imports::TreeEntry entry);
  static Recording OfDevice(imports::CaptureFile device, const imports::FileTree& tree);

  // Reads the file's start, once. A file that is named as a capture keeps its kind even if it is
  // unreadable, so that its damage is reported rather than passed over.
  void Examine(const imports::FileTree& tree);

  // Fills an XSpace's header, once. A large compressed one must be inflated for that, and is passed
  // over unless it is `needed`.
  void ReadTime(const imports::FileTree& tree, bool needed);
};

// The times of recordings, all by the same clock: the best that each of them has. For ordering.
std::vector<int64_t> ComparableTimes(std::span<const Recording* const> recordings);

// Whether both have a time, and those are at most `limit_ns` apart.
bool AreWithin(std::optional<int64_t> a_ns, std::optional<int64_t> b_ns, int64_t limit_ns);

// Whether the recorded times show that they ran side by side. Nothing if a time is unknown.
std::optional<bool> OverlapInTime(const Recording& a, const Recording& b);

constexpr int64_t kSecondNs = 1'000'000'000;
constexpr int64_t kMinuteNs = 60 * kSecondNs;
// The hosts of a job finish writing their files within this time of each other.
constexpr int64_t kLongestWritingNs = 10 * kMinuteNs;

}  // namespace xplainer::session
