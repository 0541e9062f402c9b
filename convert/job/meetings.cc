#include "convert/job/meetings.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "convert/job/host_names.h"
#include "convert/job/step_times.h"
#include "convert/job/tracks.h"
#include "convert/job/transfers.h"
#include "xspace/run/collectives.h"

namespace xplainer::job {
namespace {

// In the others a member may leave before another has come.
bool EndsTogether(Collective::Kind kind) {
  return kind == Collective::ALL_REDUCE || kind == Collective::ALL_GATHER ||
         kind == Collective::REDUCE_SCATTER || kind == Collective::ALL_TO_ALL ||
         kind == Collective::BARRIER || kind == Collective::UNKNOWN_KIND;
}

bool IsPointToPoint(const Collective& collective) {
  return collective.kind() == Collective::SEND || collective.kind() == Collective::RECEIVE;
}

// What all members of a collective agree on. Runs that differ in it cannot be one.
struct Signature {
  std::string_view group_name;
  std::string_view members;
  int64_t group_size = 0;
  Collective::Kind kind = Collective::UNKNOWN_KIND;
  std::string_view element_type;
  int64_t bytes = -1;
  std::string_view name;
  std::string_view program;

  static Signature Of(const DeviceCollectives::Series& series, const RankGroup& group) {
    const Collective& collective = series.collective();
    const Collective::Kind kind = collective.kind();
    const bool has_equal_sizes = kind != Collective::ALL_TO_ALL && kind != Collective::GATHER &&
                                 kind != Collective::SCATTER && kind != Collective::UNKNOWN_KIND;
    Signature signature = {
        .group_name = group.name(),
        .members = group.members(),
        .element_type = collective.element_type(),
        .bytes = has_equal_sizes && collective.has_bytes() ? collective.bytes() : -1};
    if (IsPointToPoint(collective) && collective.program().empty()) {
      signature.kind = Collective::SEND;
      return signature;
    }
    signature.group_size = group.size();
    signature.kind = kind;
    signature.name = series.name();
    signature.program = collective.program();
    return signature;
  }

  bool is_transfer() const { return kind == Collective::SEND && program.empty(); }
  auto operator<=>(const Signature&) const = default;
};

// All runs of one signature.
struct Channel {
  const RankGroup* group = nullptr;
  std::vector<Attendance> runs;  // By participant.
  size_t most_runs = 0;          // Of one series.
  bool has_ids = true;
};

}  // namespace

// Fills a Meetings.
class Matcher {
 public:
  Matcher(std::span<const Host* const> hosts, Meetings& meetings)
      : hosts_(hosts), meetings_(meetings), clocks_(ListParticipants()) {}

  void Match() && {
    for (const std::vector<int>& devices : meetings_.by_host_) {
      for (const int device : devices) clocks_.Link(devices[0], device, 0);
    }
    std::map<Signature, Channel> channels = ListChannels();
    // The surest matches come first, since they align the clocks for the others.
    std::vector<std::pair<const Signature, Channel>*> in_order;
    in_order.reserve(channels.size());
    for (auto& entry : channels) in_order.push_back(&entry);
    std::ranges::stable_sort(in_order, std::greater(), [](const auto* entry) {
      const auto& [signature, channel] = *entry;
      const bool is_stated = !signature.members.empty() || channel.group->device_count() > 0;
      return std::tuple(EndsTogether(signature.kind), is_stated, channel.has_ids,
                        channel.most_runs);
    });
    for (auto* entry : in_order) {
      auto& [signature, channel] = *entry;
      signature.is_transfer() ? MatchTransfers(channel) : MatchCollectives(signature, channel);
      channel.runs = {};
    }
    AlignByTransfers(meetings_, clocks_);
    Finish();
  }

 private:
  // Returns their number.
  size_t ListParticipants() {
    std::vector<int> order(hosts_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int a, int b) {
      const int64_t rank = MembershipOf(a).rank();
      const int64_t other_rank = MembershipOf(b).rank();
      return rank != other_rank ? rank < other_rank
                                : InNumericOrder(hosts_[a]->name(), hosts_[b]->name());
    });
    std::vector<Participant>& participants = meetings_.participants_;
    meetings_.by_host_.resize(hosts_.size());
    for (const int host : order) {
      const auto& stored = hosts_[host]->delays().collectives();
      std::vector<const DeviceCollectives*> devices(stored.pointer_begin(), stored.pointer_end());
      std::ranges::stable_sort(devices, InNumericOrder, &DeviceCollectives::device);
      const Membership& membership = MembershipOf(host);
      const bool has_rank = membership.has_rank() && devices.size() == 1;
      for (const DeviceCollectives* device : devices) {
        meetings_.by_host_[host].push_back(participants.size());
        participants.push_back(
            {host, device, has_rank ? membership.rank() : std::ssize(participants)});
        ranks_ = std::max(ranks_, participants.back().rank + 1);
      }
      ranks_ = std::max(ranks_, membership.world_size());
    }
    for (int index = 0; index < std::ssize(participants); ++index) {
      recorded_.insert(participants[index].rank);
      empty_tracks_.push_back({index, hosts_[participants[index].host], participants[index].rank});
    }
    return participants.size();
  }

  const Membership& MembershipOf(int host) const { return hosts_[host]->delays().membership(); }

  std::map<Signature, Channel> ListChannels() const {
    std::map<Signature, Channel> channels;
    for (int index = 0; index < std::ssize(meetings_.participants_); ++index) {
      const Participant& participant = meetings_.participants_[index];
      const HostDelays& delays = hosts_[participant.host]->delays();
      for (const DeviceCollectives::Series& series : participant.device->series()) {
        if (series.end_ps().empty()) continue;
        const Collective& collective = series.collective();
        const RankGroup& group = collective.has_group()
                                     ? participant.device->groups(collective.group())
                                     : RankGroup::default_instance();
        Channel& channel = channels[Signature::Of(series, group)];
        channel.group = &group;
        channel.has_ids &= !series.id().empty();
        channel.most_runs = std::max<size_t>(channel.most_runs, series.end_ps_size());
        for (int i = 0; i < series.end_ps_size(); ++i) {
          channel.runs.push_back(
              {index, &series, i, 0, CountedStepAt(delays, series.end_ps(i)) != nullptr});
        }
      }
    }
    return channels;
  }

  // The tracks of each participant's first lane, then of its second, and so on. Lanes count only if
  // all have equally many.
  std::vector<std::vector<Track>> TracksByLane(const Channel& channel) const {
    std::map<int, std::map<int64_t, size_t>> lanes;
    for (const Attendance& run : channel.runs) lanes[run.participant][run.collective().lane()] = 0;
    size_t count = lanes.begin()->second.size();
    for (auto& [participant, own] : lanes) {
      if (own.size() != count) count = 1;
      size_t position = 0;
      for (auto& [lane, its_position] : own) its_position = position++;
    }
    std::vector<std::vector<Track>> by_lane(count);
    for (const Attendance& run : channel.runs) {
      std::vector<Track>& tracks =
          by_lane[count > 1 ? lanes[run.participant][run.collective().lane()] : 0];
      if (tracks.empty() || tracks.back().participant != run.participant) {
        tracks.push_back(empty_tracks_[run.participant]);
      }
      tracks.back().runs.push_back(run);
    }
    for (std::vector<Track>& tracks : by_lane) std::ranges::for_each(tracks, SortByStart);
    return by_lane;
  }

  int Register(Group group) {
    const auto [entry, added] =
        group_numbers_.try_emplace({group.name, group.members}, meetings_.groups_.size());
    if (added) meetings_.groups_.push_back(std::move(group));
    return entry->second;
  }

  void MatchCollectives(const Signature& signature, const Channel& channel) {
    const RankGroup& stated = *channel.group;
    for (std::vector<Track>& tracks : TracksByLane(channel)) {
      const bool is_one_group = !stated.members().empty() ||
                                (!stated.name().empty() && std::ssize(tracks) <= stated.size());
      const bool is_alone = ranks_ == 1 && stated.size() == 0;
      if (is_one_group || is_alone) {
        const Group group = {stated.name(), stated.description(), stated.members(), stated.size()};
        MatchGroup(tracks, Register(group), EndsTogether(signature.kind), channel.has_ids);
      } else {
        MatchInLayout(std::move(tracks), signature, channel);
      }
    }
  }

  // XLA states its groups, but not which device is which of their members.
  void MatchInLayout(std::vector<Track> tracks, const Signature& signature,
                     const Channel& channel) {
    const RankGroup& stated = *channel.group;
    const bool is_stated = stated.device_count() > 0;
    const Membership& membership = tracks[0].host->delays().membership();
    std::vector<Layout> layouts =
        PossibleLayouts(membership, stated.size(), is_stated ? stated.device_count() : ranks_);
    if (is_stated) {
      const auto& firsts = stated.first_by_device();
      layouts.insert(
          layouts.begin(),
          {stated.size(), stated.stride(), {firsts.data(), static_cast<size_t>(firsts.size())}});
    }
    const bool end_together = EndsTogether(signature.kind);
    const size_t best = end_together ? BestLayout(layouts, is_stated, tracks, clocks_) : 0;
    const Layout& layout = layouts[best];
    // A backend's collective runs in one of the groups that the host declares.
    const bool has_no_choice =
        membership.groups_size() == 1 && channel.runs[0].collective().lane() != 0;
    const bool is_assumed = is_stated ? best != 0 : stated.size() != ranks_ && !has_no_choice;

    std::map<int64_t, std::vector<Track>> by_first;
    for (Track& track : tracks) by_first[layout.FirstOf(track.rank)].push_back(std::move(track));
    std::map<int64_t, std::vector<int64_t>> listed;
    for (int64_t rank = 0; rank < std::ssize(layout.first_by_rank); ++rank) {
      listed[layout.first_by_rank[rank]].push_back(rank);
    }
    for (const auto& [first, members] : by_first) {
      RankGroup found;
      listed.empty() ? run::SetMembers(first, layout.size, layout.stride, found)
                     : run::SetMembers(listed[first], found);
      Group group = {stated.name(), stated.description(), found.members(), found.size()};
      group.is_assumed = is_assumed;
      for (const RankGroup& declared : members[0].host->delays().membership().groups()) {
        if (!stated.name().empty() || declared.members() != found.members()) continue;
        group.name = declared.name();
        group.description = declared.description();
      }
      MatchGroup(members, Register(std::move(group)), end_together, channel.has_ids);
    }
  }

  void MatchGroup(std::span<const Track> tracks, int group, bool end_together, bool has_ids) {
    for (const auto& runs : MatchTracks(tracks, end_together, has_ids, clocks_))
      AddMeeting(group, runs);
  }

  void MatchTransfers(const Channel& channel) {
    const Host& any = *empty_tracks_[channel.runs[0].participant].host;
    const std::vector<Layout> layouts =
        PossibleLayouts(any.delays().membership(), channel.group->size(), ranks_);
    for (auto& [ranks, route] : RoutesOf(channel.runs, empty_tracks_, layouts)) {
      const auto text = [](int64_t rank) { return rank != kNoRank ? absl::StrCat(rank) : "?"; };
      const int group =
          Register({.name = channel.group->name(),
                    .description = channel.group->description(),
                    .members = absl::StrCat(text(ranks.first), " to ", text(ranks.second)),
                    .size = 2,
                    .is_pair = true});
      const bool knows_both = ranks.first != kNoRank && ranks.second != kNoRank;
      const bool should_pair =
          knows_both ? recorded_.contains(ranks.first) && recorded_.contains(ranks.second)
                     : meetings_.participants_.size() > 1;
      SortByStart(route.sends);
      SortByStart(route.receives);
      std::vector<int> pairs(route.receives.runs.size(), kNoRun);
      if (!route.sends.runs.empty() && !pairs.empty()) {
        pairs = PairInOrder(route.sends, route.receives, false, clocks_);
      }
      std::vector<bool> is_paired(route.sends.runs.size());
      for (size_t i = 0; i < pairs.size(); ++i) {
        if (pairs[i] == kNoRun) {
          AddMeeting(group, {&route.receives.runs[i], 1}).is_unmatched = should_pair;
          continue;
        }
        is_paired[pairs[i]] = true;
        const Attendance both[] = {route.sends.runs[pairs[i]], route.receives.runs[i]};
        AddMeeting(group, both);
      }
      for (size_t i = 0; i < is_paired.size(); ++i) {
        if (!is_paired[i]) AddMeeting(group, {&route.sends.runs[i], 1}).is_unmatched = should_pair;
      }
    }
  }

  Meeting& AddMeeting(int group, std::span<const Attendance> runs) {
    Meeting meeting = {.group = group,
                       .first = static_cast<int>(meetings_.attendances_.size()),
                       .count = static_cast<int>(runs.size())};
    const auto shortest = std::ranges::min_element(runs, {}, &Attendance::duration_ps);
    meeting.last_to_arrive = meeting.first + (shortest - runs.begin());
    meeting.transfer_ps = shortest->duration_ps();
    const int64_t size = meetings_.groups_[group].size;
    meeting.is_complete = size > 0 && meeting.count >= size;
    meeting.counts = 2 * std::ranges::count(runs, true, &Attendance::counts) >= meeting.count;
    for (const Attendance& run : runs) {
      meetings_.participants_[run.participant].attendances.push_back(meetings_.attendances_.size());
      meetings_.attendances_.emplace_back(run).meeting = meetings_.meetings_.size();
    }
    return meetings_.meetings_.emplace_back(meeting);
  }

  void Finish() {
    for (int index = 0; index < std::ssize(meetings_.participants_); ++index) {
      Participant& participant = meetings_.participants_[index];
      participant.clock = clocks_.ClockOf(index);
      participant.clock_offset_ps = clocks_.OffsetPs(index);
      std::ranges::stable_sort(participant.attendances, {},
                               [&](int run) { return meetings_.attendances_[run].end_ps(); });
      for (const int run : participant.attendances) {
        const Meeting& meeting = meetings_.meetings_[meetings_.attendances_[run].meeting];
        std::vector<int>& members = meetings_.groups_[meeting.group].participants;
        if (members.empty() || members.back() != index) members.push_back(index);
      }
    }
    for (Meeting& meeting : meetings_.meetings_) {
      const Group& group = meetings_.groups_[meeting.group];
      if (!group.is_pair) meeting.is_unmatched = meeting.count < std::ssize(group.participants);
      if (group.is_pair && meeting.count == 2) TimeTransfer(meetings_, meeting);
    }
  }

  std::span<const Host* const> hosts_;
  Meetings& meetings_;
  int64_t ranks_ = 0;  // In the job, recorded or not.
  absl::flat_hash_set<int64_t> recorded_;
  std::vector<Track> empty_tracks_;  // By participant.
  Clocks clocks_;
  absl::flat_hash_map<std::pair<std::string, std::string>, int> group_numbers_;
};

std::string Group::Label() const {
  const bool is_described = !description.empty() && description != "undefined";
  const std::string title = is_described || name.empty() ? (is_described ? description : "")
                                                         : absl::StrCat("group ", name);
  if (members.empty()) return title.empty() ? "unknown" : title;
  return absl::StrCat(title, title.empty() ? "[" : " [", members, "]");
}

Meetings::Meetings(std::span<const Host* const> hosts) { Matcher(hosts, *this).Match(); }

const Attendance* Meetings::Find(int host, std::string_view device, int64_t end_ps) const {
  for (const int index : by_host_[host]) {
    const Participant& participant = participants_[index];
    if (!participant.device->is_virtual() && participant.device->device() != device) continue;
    const auto found = std::ranges::lower_bound(
        participant.attendances, end_ps, {}, [&](int run) { return attendances_[run].end_ps(); });
    if (found != participant.attendances.end() && attendances_[*found].end_ps() == end_ps) {
      return &attendances_[*found];
    }
  }
  return nullptr;
}

}  // namespace xplainer::job
