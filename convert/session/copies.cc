#include "convert/session/copies.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "xspace/import/folder/copy_marks.h"

namespace xplainer::session {
namespace {

using imports::FileTree;
using Kind = Recording::Kind;
using Standing = Recording::Standing;

template <typename Text>
bool Differ(const Text& a, const Text& b) {
  return a != Text() && b != Text() && a != b;
}

bool AreNamedForDifferentHosts(const Recording& a, const Recording& b) {
  return Differ(a.name.rank, b.name.rank) || Differ(a.folder_rank, b.folder_rank) ||
         Differ(a.name.host_label, b.name.host_label) || Differ(a.name.machine, b.name.machine) ||
         Differ(a.own_folder, b.own_folder);
}

bool IsSameUnderSameName(const FileTree& tree, Recording& a, Recording& b) {
  const bool are_side_by_side = a.folder == b.folder;
  if (AreNamedForDifferentHosts(a, b) || Differ(a.header.rank, b.header.rank)) return false;
  // One of a host's stored results stands for all of its files.
  if (a.kind == Kind::kStoredResults) return are_side_by_side;
  if (a.header.is_made_from_xspace != b.header.is_made_from_xspace) return are_side_by_side;
  a.Examine(tree);
  b.Examine(tree);
  if (!a.is_readable() || !b.is_readable()) {
    // Last week's compressed file is no copy of what a killed run has just left.
    const Recording& lost = a.is_readable() ? b : a;
    const Recording& other = a.is_readable() ? a : b;
    return are_side_by_side && lost.entry.modified_ns - other.entry.modified_ns < kMinuteNs;
  }
  if (a.head_hash == b.head_hash && (are_side_by_side || a.entry.size == b.entry.size) &&
      a.kind == Kind::kTrace) {
    return true;
  }
  const bool is_cheaply_same = a.head_hash == b.head_hash && are_side_by_side;
  a.ReadTime(tree, !is_cheaply_same);
  b.ReadTime(tree, !is_cheaply_same);
  if (a.header.start_ns && b.header.start_ns) {
    const bool may_be_same =
        are_side_by_side || a.head_hash == b.head_hash || a.standing != b.standing;
    return may_be_same && a.header.start_ns == b.header.start_ns;
  }
  return are_side_by_side || a.standing != b.standing ||
         (a.head_hash == b.head_hash && a.entry.size == b.entry.size);
}

// Both state the same rank, process and start.
bool IsSameUnderOtherName(const Recording& a, const Recording& b) {
  const bool are_cycles = a.name.series == b.name.series && Differ(a.name.cycle, b.name.cycle) &&
                          a.head_hash != b.head_hash;
  return !AreNamedForDifferentHosts(a, b) && !Differ(a.name.time_ns, b.name.time_ns) && !are_cycles;
}

// Lower is better.
auto Inferiority(const Recording& r) {
  const std::string& name = r.entry.name;
  const bool is_wrapped = imports::WithoutArchiveSuffix(name) != name;
  const bool is_compressed = imports::WithoutCompression(name) != name;
  const bool is_misnamed = r.header.rank && r.name.rank != r.header.rank;
  // Of two plain copies the shorter is cut off, and of two summaries the smaller may be a part.
  return std::tuple(-std::ssize(r.summarized_hosts), r.standing, is_wrapped,
                    r.header.is_made_from_xspace, is_compressed,
                    r.kind == Kind::kStoredResults ? 0 : -static_cast<int64_t>(r.entry.size),
                    r.name.has_copy_mark, is_misnamed, -r.name.cycle.value_or(0), name.size());
}

class CopyFinder {
 public:
  explicit CopyFinder(const FileTree& tree) : tree_(tree) {}

  // The earlier recording that holds all of this one; null if there is none.
  Recording* OriginalOf(Recording& recording) {
    if (recording.kind == Kind::kJob || recording.kind == Kind::kForeign) return nullptr;
    if (recording.kind == Kind::kSummary) return HolderOfHosts(recording);
    const imports::RecordingHeader& header = recording.header;
    std::vector<Recording*>& namesakes =
        by_name_[{recording.kind, recording.name.stem, recording.own_folder}];
    for (Recording* other : Latest(namesakes)) {
      if (IsSameUnderSameName(tree_, *other, recording)) return other;
    }
    if (header.rank && header.start_ns) {
      std::vector<Recording*>& alike = by_statement_[{header.rank, header.pid, header.start_ns}];
      for (Recording* other : Latest(alike)) {
        if (IsSameUnderOtherName(*other, recording)) return other;
      }
      alike.push_back(&recording);
    }
    namesakes.push_back(&recording);
    return nullptr;
  }

 private:
  using Number = std::optional<int64_t>;

  // Looking at them all would cost the square of their number.
  static std::span<Recording* const> Latest(std::span<Recording* const> recordings) {
    constexpr size_t kMostCompared = 32;
    return recordings.last(std::min(kMostCompared, recordings.size()));
  }

  Recording* HolderOfHosts(Recording& summary) {
    Recording* holder = nullptr;
    bool is_any_new = false;
    for (const SummarizedHost& host : summary.summarized_hosts) {
      const auto [known, is_new] = by_host_.try_emplace({host.name, host.checksum}, &summary);
      is_any_new |= is_new;
      holder = known->second;
    }
    return is_any_new ? nullptr : holder;
  }

  const FileTree& tree_;
  std::map<std::tuple<Kind, std::string, std::string>, std::vector<Recording*>> by_name_;
  std::map<std::tuple<Number, Number, Number>, std::vector<Recording*>> by_statement_;
  std::map<std::pair<std::string, uint64_t>, Recording*> by_host_;
};

// `stand_in` takes the host's name of `lost`, and reading it states the loss.
void StandInFor(const Recording& lost, Recording& stand_in) {
  stand_in.file.host = lost.file.host;
  stand_in.file.stands_in_for = lost.file.path;
}

}  // namespace

std::string Copy::Note() const {
  return absl::StrCat(path, " is left out, since ", kept_path, " holds the same recording");
}

std::vector<Copy> DropCopies(const FileTree& tree, std::vector<Recording>& recordings) {
  if (recordings.size() < 2) return {};
  std::vector<size_t> best_first(recordings.size());
  std::iota(best_first.begin(), best_first.end(), 0);
  std::ranges::stable_sort(best_first, {}, [&](size_t i) { return Inferiority(recordings[i]); });

  CopyFinder finder(tree);
  std::vector<Copy> copies;
  std::vector<bool> is_dropped(recordings.size());
  for (const size_t i : best_first) {
    Recording& recording = recordings[i];
    Recording* original = finder.OriginalOf(recording);
    if (original == nullptr) continue;
    is_dropped[i] = true;
    if (!original->is_readable() || original->name.has_copy_mark) recording.Examine(tree);
    const bool is_expected =
        recording.kind == Kind::kStoredResults || recording.header.is_made_from_xspace;
    if (!original->is_readable() && recording.is_readable()) {
      StandInFor(*original, recording);
      *original = recording;
    } else if (original->is_readable() && original->name.has_copy_mark &&
               !recording.is_readable() && !recording.name.has_copy_mark) {
      StandInFor(recording, *original);
    } else if (!is_expected) {
      copies.push_back({recording.file.path, original->file.path});
    }
  }
  std::vector<Recording> kept;
  for (size_t i = 0; i < recordings.size(); ++i) {
    if (!is_dropped[i]) kept.push_back(std::move(recordings[i]));
  }
  recordings = std::move(kept);
  return copies;
}

}  // namespace xplainer::session
