#include "convert/explain/replay/step_graph.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace xplainer::explain {
namespace {

using Lane = DependencyGraph::Lane;
using NodeIndex = StepGraph::NodeIndex;

// The members of a collective leave it within this time of each other. Any longer is a wait for
// something that the capture lacks, and shows as the replay's error.
constexpr double kLongestLeavingPs = 20e9;
// Clocks agree only so far. A member that left earlier than this before the last one came, and by
// more than this share of its time, did not wait for it.
constexpr double kClockErrorPs = 100e6;
constexpr double kClockErrorShare = 0.1;

class GraphJoiner {
 public:
  GraphJoiner(const job::Job& job, std::span<const Label* const> labels, StepGraph& graph)
      : job_(job), meetings_(job.meetings()), labels_(labels), graph_(graph) {}

  void Join() && {
    for (int member = 0; member < std::ssize(graph_.members); ++member) AddMember(member);
    const size_t own_edges = edges_.size();
    arrivals_.resize(graph_.nodes.size());
    for (const auto& [meeting, attending] : attending_) Meet(attending);
    for (auto& [to, edge] : std::span(edges_).first(own_edges)) {
      if (arrivals_[to] != 0) to = arrivals_[to];
    }
    SortEdges();
    SortNodes();
  }

 private:
  struct Attending {
    NodeIndex node;
    TimeSpan aligned;
  };

  NodeIndex AddNode(StepGraph::NodeSource source, double duration_ps = 0,
                    uint32_t label = StepGraph::kFixedLabel) {
    graph_.nodes.push_back({duration_ps, label});
    graph_.sources.push_back(source);
    return static_cast<NodeIndex>(graph_.nodes.size() - 1);
  }

  // A lag below 0 stands for an overlap, which faster work does not take away.
  void AddEdge(NodeIndex to, StepGraph::Edge edge) {
    if (edge.lag_ps <= 0) edge.label = StepGraph::kFixedLabel;
    edges_.emplace_back(to, edge);
  }

  void AddMember(int index) {
    const StepGraph::Member& member = graph_.members[index];
    const NodeIndex earlier_work = AddNode({index});
    std::vector<std::pair<NodeIndex, NodeIndex>> ranges;
    for (const DependencyGraph::Track& track : member.step->tracks()) {
      const auto first = static_cast<NodeIndex>(graph_.nodes.size());
      AddTrack(index, track);
      ranges.emplace_back(first, graph_.nodes.size() - 1);
    }
    const NodeIndex all_work = AddNode({index});
    AddEdge(all_work, {earlier_work});
    graph_.threads.push_back({index, Lane::WORK, earlier_work, all_work, member.origin_ps});
    for (int i = 0; i < member.step->tracks_size(); ++i) {
      const DependencyGraph::Track& track = member.step->tracks(i);
      const auto [first, last] = ranges[i];
      NodeIndex before = earlier_work;
      if (track.lane().role() == Lane::WORK) {
        AddEdge(all_work, {last});
      } else {
        before = AddNode({index});
        const double start_ps = member.origin_ps + static_cast<double>(track.offset_ps(0));
        graph_.threads.push_back({index, track.lane().role(), before, last, start_ps});
      }
      for (NodeIndex node = first; node <= last; before = node++) {
        const auto gap_ps = static_cast<double>(track.gap_ps(static_cast<int>(node - first)));
        AddEdge(node, {before, member.first_label + track.lane().gap_label(), gap_ps});
      }
    }
    for (int i = 0; i < member.step->waiting_size(); ++i) {
      const NodeIndex to = earlier_work + member.step->waiting(i);
      const NodeIndex from = earlier_work + member.step->awaited(i);
      AddEdge(to, {from, member.first_label, static_cast<double>(member.step->lag_ps(i)),
                   KindOf(to, from)});
    }
  }

  StepGraph::Edge::Kind KindOf(NodeIndex to, NodeIndex from) const {
    const auto role_of = [&](NodeIndex node) {
      const DependencyGraph::Track* track = graph_.sources[node].track;
      return track != nullptr ? track->lane().role() : Lane::WORK;
    };
    // On a CPU the host waits for its collectives because it needs them, not to look at them.
    const Label* awaited = labels_[graph_.nodes[from].label];
    const bool is_own_collective =
        awaited != nullptr && awaited->part() == PART_COMMUNICATION && awaited->device() == "CPU";
    return role_of(to) == Lane::PROGRAM && role_of(from) == Lane::WORK && !is_own_collective
               ? StepGraph::Edge::Kind::kHostWaitsForWork
               : StepGraph::Edge::Kind::kOrder;
  }

  void AddTrack(int index, const DependencyGraph::Track& track) {
    const StepGraph::Member& member = graph_.members[index];
    int64_t now_ps = member.step->start_ps();
    for (int i = 0; i < track.label_size(); ++i) {
      AddSaturating(now_ps, track.offset_ps(i));
      const uint32_t label = member.first_label + track.label(i);
      const auto duration_ps = static_cast<double>(track.duration_ps(i));
      const NodeIndex node = AddNode({index, &track, now_ps}, duration_ps, label);
      AddSaturating(now_ps, track.duration_ps(i));
      if (labels_[label]->part() != PART_COMMUNICATION || track.lane().role() != Lane::WORK)
        continue;
      const job::Attendance* run = AttendanceOf(member, labels_[label]->device(),
                                                {graph_.sources[node].recorded_start_ps, now_ps});
      if (run == nullptr) continue;
      graph_.nodes[node].group = meetings_.all()[run->meeting].group + 1;
      const double end_ps = meetings_.AlignedPs(run->participant, now_ps);
      attending_[run->meeting].push_back({node, {WholePs(end_ps - duration_ps), WholePs(end_ps)}});
    }
  }

  // One that the window's end cuts off is known by its start.
  const job::Attendance* AttendanceOf(const StepGraph::Member& member, std::string_view device,
                                      TimeSpan span) const {
    constexpr size_t kMostAtOnce = 16;
    const int host = job_.hosts()[member.host].index;
    if (span.end_ps != job::EndPs(*member.window)) return meetings_.Find(host, device, span.end_ps);
    const auto end_of = [&](int attendance) {
      return meetings_.attendances()[attendance].end_ps();
    };
    for (const int index : meetings_.ParticipantsOf(host)) {
      const job::Participant& participant = meetings_.participants()[index];
      if (participant.device->device() != device && !participant.device->is_virtual()) continue;
      const std::span<const int> later(
          std::ranges::lower_bound(participant.attendances, span.end_ps, {}, end_of),
          participant.attendances.end());
      for (const int position : later.first(std::min(later.size(), kMostAtOnce))) {
        const job::Attendance& run = meetings_.attendances()[position];
        if (run.start_ps() == span.start_ps || run.end_ps() == span.end_ps) return &run;
      }
    }
    return nullptr;
  }

  // Each member arrives, waits for the last, and only then takes the collective's own time.
  void Meet(std::span<const Attending> attending) {
    if (attending.size() < 2) return;
    int64_t last_ps = INT64_MIN;
    double shortest_ps = INFINITY;
    for (const Attending& each : attending) {
      last_ps = std::max(last_ps, each.aligned.start_ps);
      shortest_ps = std::min(shortest_ps, graph_.nodes[each.node].duration_ps);
    }
    const NodeIndex all_there = AddNode({graph_.sources[attending[0].node].member});
    for (const auto& [node, aligned] : attending) {
      arrivals_[node] = AddNode({graph_.sources[node].member});
      AddEdge(all_there, {arrivals_[node]});
      AddEdge(node, {.from = arrivals_[node], .kind = StepGraph::Edge::Kind::kArrival});
      const auto after_last_ps = static_cast<double>(aligned.end_ps - last_ps);
      double& duration_ps = graph_.nodes[node].duration_ps;
      if (-after_last_ps > std::max(kClockErrorPs, kClockErrorShare * duration_ps)) continue;
      duration_ps = std::clamp(after_last_ps, 0.0, shortest_ps + kLongestLeavingPs);
      AddEdge(node, {.from = all_there, .lag_ps = std::min(after_last_ps, 0.0)});
    }
  }

  void SortEdges() {
    std::vector<StepGraph::Node>& nodes = graph_.nodes;
    nodes.emplace_back();
    for (const auto& [to, edge] : edges_) ++nodes[to].first_edge;
    for (size_t i = 1; i < nodes.size(); ++i) nodes[i].first_edge += nodes[i - 1].first_edge;
    graph_.edges.resize(edges_.size());
    for (size_t i = edges_.size(); i-- > 0;) {
      graph_.edges[--nodes[edges_[i].first].first_edge] = edges_[i].second;
    }
  }

  // Events that share a timestamp can close a circle. The edge that does is made to lead from the
  // earlier steps' work instead.
  void SortNodes() {
    enum State : uint8_t { kNew, kOpen, kDone };
    const size_t count = graph_.sources.size();
    std::vector<State> states(count, kNew);
    for (const StepGraph::Thread& thread : graph_.threads) states[thread.start] = kDone;
    graph_.order.reserve(count);
    std::vector<std::pair<NodeIndex, uint32_t>> open;  // With the next edge to follow.
    const auto enter = [&](NodeIndex node) {
      states[node] = kOpen;
      open.emplace_back(node, graph_.nodes[node].first_edge);
    };
    for (NodeIndex root = 0; root < count; ++root) {
      if (states[root] == kNew) enter(root);
      while (!open.empty()) {
        auto& [node, next_edge] = open.back();
        if (next_edge == graph_.nodes[node + 1].first_edge) {
          states[node] = kDone;
          graph_.order.push_back(node);
          open.pop_back();
          continue;
        }
        StepGraph::Edge& edge = graph_.edges[next_edge++];
        if (states[edge.from] == kOpen)
          edge = {.from = graph_.threads[0].start, .lag_ps = -INFINITY};
        if (states[edge.from] == kNew) enter(edge.from);
      }
    }
  }

  const job::Job& job_;
  const job::Meetings& meetings_;
  std::span<const Label* const> labels_;
  StepGraph& graph_;
  std::vector<std::pair<NodeIndex, StepGraph::Edge>> edges_;  // With the node that each leads to.
  std::map<int, std::vector<Attending>> attending_;           // By meeting.
  std::vector<NodeIndex> arrivals_;  // By node; 0 unless it is a collective that others attend.
};

// `times_ps` has each thread's start, and gets its end.
void ReplayOnce(const StepGraph& graph, const Settings& settings, std::vector<double>& times_ps,
                std::vector<double>& ends_ps) {
  for (size_t i = 0; i < times_ps.size(); ++i) ends_ps[graph.threads[i].start] = times_ps[i];
  const double* factors = settings.factors.data();
  const bool runs_ahead = settings.waiting_share < 1;
  for (const NodeIndex index : graph.order) {
    double start_ps = -INFINITY;
    for (const StepGraph::Edge& edge : graph.EdgesInto(index)) {
      const double ready_ps = ends_ps[edge.from] + edge.lag_ps * factors[edge.label];
      if (runs_ahead && edge.kind == StepGraph::Edge::Kind::kHostWaitsForWork) {
        start_ps += settings.waiting_share * std::max(ready_ps - start_ps, 0.0);
      } else {
        start_ps = std::max(start_ps, ready_ps);
      }
    }
    ends_ps[index] = start_ps + settings.DurationPs(graph.nodes[index]);
  }
  for (size_t i = 0; i < times_ps.size(); ++i) times_ps[i] = ends_ps[graph.threads[i].end];
}

// When the first member's loop and devices are through with a step.
double CompletionPs(const StepGraph& graph, std::span<const double> times_ps) {
  double end_ps = -INFINITY;
  for (size_t i = 0; i < times_ps.size(); ++i) {
    const StepGraph::Thread& thread = graph.threads[i];
    if (thread.member == 0 && thread.role != Lane::LOADER) end_ps = std::max(end_ps, times_ps[i]);
  }
  return end_ps;
}

double LongestBackgroundPs(const StepGraph& graph, const Settings& settings) {
  if (settings.in_background.empty()) return 0;
  std::map<const DependencyGraph::Track*, double> by_track_ps;
  double longest_ps = 0;
  for (const NodeIndex node : graph.order) {
    if (!settings.in_background[graph.nodes[node].label]) continue;
    longest_ps = std::max(longest_ps,
                          by_track_ps[graph.sources[node].track] += graph.nodes[node].duration_ps);
  }
  return longest_ps;
}

}  // namespace

int64_t WholePs(double ps) {
  constexpr auto kLimit = static_cast<double>(kLongestTimePs);
  return ps > -kLimit ? std::llround(std::min(ps, kLimit)) : -kLongestTimePs;
}

StepGraph::StepGraph(const job::Job& job, std::vector<Member> hosts,
                     std::span<const Label* const> labels)
    : members(std::move(hosts)) {
  GraphJoiner(job, labels, *this).Join();
}

// However many passes it is taken over, the thread that advances most bounds the pace from above,
// and reaches it once the threads' leads have settled.
Timing ReplayStep(const StepGraph& graph, const Settings& settings, Schedule* once,
                  Schedule* settled) {
  constexpr int kMostPasses = 5;
  constexpr double kSettledPs = 1000;
  std::vector<std::vector<double>> history(1);
  for (const StepGraph::Thread& thread : graph.threads)
    history[0].push_back(thread.recorded_start_ps);
  std::vector<double> ends_ps(graph.sources.size());
  Timing timing = {.pace_ps = INFINITY};
  TimeSpan window;
  for (int pass = 1; pass <= kMostPasses; ++pass) {
    history.push_back(history.back());
    ReplayOnce(graph, settings, history[pass], ends_ps);
    const double completion_ps = CompletionPs(graph, history[pass]);
    window = {window.end_ps, WholePs(completion_ps)};
    if (pass == 1) timing.once_ps = std::max(completion_ps, 0.0);
    if (pass == 1 && once != nullptr) *once = {ends_ps, window};
    const auto advance_ps = [&](int from, int to, size_t i) {
      return history[to][i] - history[from][i];
    };
    for (int from = 0; from < pass; ++from) {
      double most_ps = 0;
      for (size_t i = 0; i < graph.threads.size(); ++i)
        most_ps = std::max(most_ps, advance_ps(from, pass, i));
      timing.pace_ps = std::min(timing.pace_ps, most_ps / (pass - from));
    }
    bool moves_as_one = pass > 1;
    bool moves_as_before = pass > 1;
    for (size_t i = 0; pass > 1 && i < graph.threads.size(); ++i) {
      const double own_ps = advance_ps(pass - 1, pass, i);
      moves_as_one &= std::abs(own_ps - advance_ps(pass - 1, pass, 0)) < kSettledPs;
      moves_as_before &= std::abs(own_ps - advance_ps(pass - 2, pass - 1, i)) < kSettledPs;
    }
    if (moves_as_one || (moves_as_before && settled == nullptr)) break;
  }
  if (settled != nullptr) *settled = {std::move(ends_ps), window};
  timing.pace_ps = std::max(timing.pace_ps, LongestBackgroundPs(graph, settings));
  return timing;
}

}  // namespace xplainer::explain
