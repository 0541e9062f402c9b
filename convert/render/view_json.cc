#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "convert/emit/write_in_order.h"
#include "convert/job/job.h"
#include "convert/render/trace_forms.h"
#include "convert/views/timeline/arg_reader.h"
#include "xspace/base/text.h"
#include "xspace/model/output_marks.h"

namespace xplainer::render {
namespace {

constexpr size_t kPieceEvents = 4096;
constexpr int64_t kLargestExactInteger = int64_t{1} << 53;
constexpr size_t kLongestInlineNameBytes = 16;

std::string_view BoolText(bool value) { return value ? "true" : "false"; }

// Keys are listed for a window of one host.
bool ListsKeys(const views::TraceView& view) {
  return view.kind == views::TraceView::Kind::kWindow && view.hosts[0].keys != nullptr;
}

// Long names, which events refer to by number and the viewer shows apart from the args.
class StackFrames {
 public:
  size_t NumberOf(std::string_view name) {
    if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
    numbers_.emplace(names_.emplace_back(name), numbers_.size() + 1);
    return names_.size();
  }

  void Append(emit::JsonText& json) const {
    json.Raw(R"("stackFrames":{)");
    for (size_t index = 0; index < names_.size(); ++index) {
      json.Raw("\"").Unsigned(index + 1).Raw(R"(":{"name":)").Text(names_[index]).Raw("},");
    }
    json.DropComma().Raw("}");
  }

 private:
  std::deque<std::string> names_;
  absl::flat_hash_map<std::string_view, size_t> numbers_;
};

// Integers that a double cannot hold are quoted.
void AppendValue(const Stat& stat, emit::JsonText& json) {
  if (const auto* text = std::get_if<std::string_view>(&stat.value)) {
    json.Text(*text);
  } else if (const auto* integer = std::get_if<int64_t>(&stat.value)) {
    const bool exact = -kLargestExactInteger <= *integer && *integer <= kLargestExactInteger;
    json.Raw(exact ? "" : "\"").Int(*integer).Raw(exact ? "" : "\"");
  } else if (const auto* natural = std::get_if<uint64_t>(&stat.value)) {
    const bool exact = *natural <= kLargestExactInteger;
    json.Raw(exact ? "" : "\"").Unsigned(*natural).Raw(exact ? "" : "\"");
  } else if (const auto* real = std::get_if<double>(&stat.value)) {
    const bool rounded = stat.name.ends_with("(util %)") || stat.name.ends_with(" (MB/sec)");
    rounded&& std::isfinite(*real) ? json.Raw(absl::StrFormat("%.2f", *real)) : json.Double(*real);
  } else {
    json.Raw("null");
  }
}

// Appends events of one series, each led by a comma.
class EventWriter {
 public:
  // `frames` is used only for full args.
  EventWriter(const views::TraceView& view, const views::Series& series, StackFrames& frames,
              emit::JsonText& json)
      : view_(view),
        host_(view.hosts[series.host]),
        timeline_(host_.timeline()),
        track_(*series.track),
        frames_(frames),
        json_(json) {
    opening_.Raw(R"(,{"pid":)").Unsigned(host_.Pid(track_));
    if (series.form == views::EventForm::kSlice) opening_.Raw(R"(,"tid":)").Unsigned(track_.tid);
    opening_.Raw(R"(,"name":)");
    if (view.full_args || series.form == views::EventForm::kSample) args_.emplace(timeline_);
  }

  void Slice(uint32_t event) {
    const bool is_drawn = view_.kind != views::TraceView::Kind::kDetails;
    const int64_t duration_ps = (is_drawn ? track_.drawn_duration_ps : track_.duration_ps)[event];
    Open(event, host_.StartPs(track_, event));
    json_.Raw(R"(,"dur":)").Microseconds(std::max<int64_t>(duration_ps, 1));
    if (const link::EventFlows flows = timeline_.FlowsOf(track_, event); !flows.empty()) {
      json_.Raw(",");
      AppendFlow(flows[0]);
      AppendFurtherFlows(flows);
    }
    json_.Raw(R"(,"ph":"X")");
    AppendArgs(event);
    Close(event);
  }

  void Async(uint32_t event) {
    const link::EventFlows flows = timeline_.FlowsOf(track_, event);
    const link::Flow& flow = flows[0];
    const auto open = [&](int64_t time_ps, std::string_view phase) {
      Open(event, time_ps);
      json_.Raw(R"(,"id":)").Unsigned(flow.IdOnHost(host_.position));
      json_.Raw(R"(,"cat":)").Text(flow.category()).Raw(R"(,"ph":)").Text(phase);
    };
    open(host_.StartPs(track_, event), flow.out ? "b" : "e");
    AppendFurtherFlows(flows);
    AppendArgs(event);
    Close(event);
    if (!flow.in || !flow.out) return;
    open(host_.StartPs(track_, event) + track_.duration_ps[event], "e");
    if (const int64_t group = timeline_.GroupOf(track_, event); group != link::kNoGroup) {
      json_.Raw(R"(,"args":{"group_id":)").Int(group).Raw("}");
    }
    Close(event);
  }

  void Samples(std::span<const uint32_t> events) {
    json_.Raw(opening_.view()).Text(track_.label(events[0]).name);
    json_.Raw(R"(,"ph":"C","event_stats":)").Text(args_->ReadSample(track_, events[0]).name);
    json_.Raw(R"(,"entries":[)");
    for (const uint32_t event : events) {
      json_.Raw("[").Microseconds(host_.StartPs(track_, event)).Raw(",");
      AppendValue(args_->ReadSample(track_, event), json_);
      json_.Raw("],");
    }
    json_.DropComma().Raw("]}");
  }

 private:
  void Open(uint32_t event, int64_t time_ps) {
    json_.Raw(opening_.view())
        .Text(track_.label(event).name)
        .Raw(R"(,"ts":)")
        .Microseconds(time_ps);
  }

  void Close(uint32_t event) {
    const uint32_t serial = host_.index->Serial(track_, event);
    if (serial != 0) json_.Raw(R"(,"z":)").Unsigned(serial);
    if (ListsKeys(view_)) AppendKeyGroups(event);
    json_.Raw("}");
  }

  void AppendKeyGroups(uint32_t event) {
    const auto members = host_.keys->Of(track_, event);
    if (members.empty()) return;
    json_.Raw(R"(,"groups":[)");
    for (const auto& member : members) json_.Unsigned(member.group).Raw(",");
    json_.DropComma().Raw("]");
  }

  void AppendFlow(const link::Flow& flow) {
    json_.Raw(R"("bind_id":)").Unsigned(flow.IdOnHost(host_.position));
    if (!flow.category().empty()) json_.Raw(R"(,"cat":)").Text(flow.category());
    if (flow.in) json_.Raw(R"(,"flow_in":true)");
    if (flow.out) json_.Raw(R"(,"flow_out":true)");
  }

  void AppendFurtherFlows(const link::EventFlows& flows) {
    if (flows.size() < 2) return;
    json_.Raw(R"(,"more_flows":[)");
    for (const link::Flow& flow : flows | std::views::drop(1)) {
      json_.Raw("{");
      AppendFlow(flow);
      json_.Raw("},");
    }
    json_.DropComma().Raw("]");
  }

  void AppendArgs(uint32_t event) {
    if (view_.full_args) return AppendFullArgs(event);
    json_.Raw(R"(,"args":{)");
    if (const int64_t group = timeline_.GroupOf(track_, event); group != link::kNoGroup) {
      json_.Raw(R"("group_id":)").Int(group).Raw(",");
    }
    json_.Raw(R"("uid":)").Unsigned(host_.index->Serial(track_, event)).Raw("}");
  }

  void AppendFullArgs(uint32_t event) {
    size_t frame = 0;
    bool has_args = false;
    for (const Stat& stat : args_->Read(track_, event)) {
      if (stat.Bytes() || stat.name == "_a") continue;
      const bool is_name = stat.name == "long_name" || stat.name == "hlo_text";
      if (is_name && frame == 0 && stat.Text().size() > kLongestInlineNameBytes) {
        frame = frames_.NumberOf(stat.Text());
        continue;
      }
      json_.Raw(std::exchange(has_args, true) ? "," : R"(,"args":{)").Text(stat.name).Raw(":");
      AppendValue(stat, json_);
    }
    if (has_args) json_.Raw("}");
    if (frame != 0) json_.Raw(R"(,"sf":)").Unsigned(frame);
  }

  const views::TraceView& view_;
  const views::TraceHost& host_;
  const views::Timeline& timeline_;
  const views::Track& track_;
  StackFrames& frames_;
  emit::JsonText& json_;
  emit::JsonText opening_;
  std::optional<views::ArgReader> args_;
};

struct EventRun {
  const views::Series* series = nullptr;
  std::span<const uint32_t> events;
};

std::vector<EventRun> Pieces(const views::TraceView& view) {
  std::vector<EventRun> pieces;
  for (const views::Series& series : view.series) {
    const size_t most =
        series.form == views::EventForm::kSample ? series.events.size() : kPieceEvents;
    for (std::span<const uint32_t> rest = series.events; !rest.empty();) {
      pieces.push_back({&series, rest.first(std::min(most, rest.size()))});
      rest = rest.subspan(pieces.back().events.size());
    }
  }
  return pieces;
}

void WriteEvents(const views::TraceView& view, StackFrames& frames, Sink& sink) {
  const std::vector<EventRun> pieces = Pieces(view);
  const auto format = [&](size_t index, emit::JsonText& json) {
    const auto [series, events] = pieces[index];
    EventWriter writer(view, *series, frames, json);
    if (series->form == views::EventForm::kSample) return writer.Samples(events);
    for (const uint32_t event : events) {
      series->form == views::EventForm::kSlice ? writer.Slice(event) : writer.Async(event);
    }
  };
  if (!view.full_args) return emit::WriteInOrder(pieces.size(), sink, format);
  // Frames are numbered as they are met, so these are formatted one by one.
  emit::JsonText json;
  for (size_t index = 0; index < pieces.size(); ++index) {
    json.clear();
    format(index, json);
    sink.Write(json.view());
  }
}

void AppendProcess(const views::TraceView& view, const views::TraceHost& host,
                   const views::Process& process, emit::JsonText& json) {
  const uint64_t pid = host.Pid(process);
  const std::vector<const views::Track*> threads = host.Threads(process);
  const auto begin = [&](std::string_view name) -> emit::JsonText& {
    return json.Raw(R"({"ph":"M","name":)").Text(name).Raw(R"(,"pid":)").Unsigned(pid);
  };
  begin("process_name").Raw(R"(,"thread_count":)").Unsigned(threads.size());
  if (const views::Process* device = view.all_on_tracks ? host.AnnotatedDevice(process) : nullptr) {
    json.Raw(R"(,"annotates":)").Unsigned(host.Pid(*device));
  }
  const bool names_host = !view.all_on_tracks || view.hosts.size() > 1;
  json.Raw(R"(,"args":{"name":)")
      .Text(names_host ? host.NameOf(process) : process.plane->name)
      .Raw("}},");
  begin("process_sort_index").Raw(R"(,"args":{"sort_index":)").Unsigned(pid).Raw("}},");
  for (const views::Track* thread : threads) {
    begin("thread_name").Raw(R"(,"tid":)").Unsigned(thread->tid);
    json.Raw(R"(,"args":{"name":)").Text(thread->name).Raw("}},");
    begin("thread_sort_index").Raw(R"(,"tid":)").Unsigned(thread->tid);
    json.Raw(R"(,"args":{"sort_index":)").Unsigned(thread->tid).Raw("}},");
  }
}

void AppendShifts(const views::TraceView& view, emit::JsonText& json) {
  if (std::ranges::all_of(view.hosts,
                          [](const views::TraceHost& host) { return host.shift_ps == 0; }))
    return;
  json.Raw(R"("clockShiftsMs":{)");
  for (const views::TraceHost& host : view.hosts) {
    json.Text(ValidUtf8(host.capture->host)).Raw(":").Milliseconds(host.shift_ps).Raw(",");
  }
  json.DropComma().Raw("},");
}

void AppendHead(const views::TraceView& view, emit::JsonText& json) {
  json.Raw(kTraceWindowOpening);
  json.Raw(R"("useNewBackend":false,"details":[{"name":"mpmd_pipeline_view","value":false})");
  if (view.HasTpu())
    json.Raw(R"(,{"name":"full_dma","value":)").Raw(BoolText(view.full_dma)).Raw("}");
  json.Raw(R"(],"returnedEventsSize":)").Unsigned(view.EventCount());
  json.Raw(R"(,"filteredByVisibility":)").Raw(BoolText(view.thinned));
  const TimeSpan span = view.FullSpan().is_none() ? TimeSpan() : view.FullSpan();
  json.Raw(R"(,"fullTimespan":[)").Milliseconds(span.start_ps).Raw(",").Milliseconds(span.end_ps);
  json.Raw("],");
  AppendShifts(view, json);
  json.Raw(R"("traceEvents":[)");
  for (const views::TraceHost& host : view.hosts) {
    for (const views::Process& process : host.timeline().processes()) {
      if (!process.tracks.empty()) AppendProcess(view, host, process, json);
    }
  }
  json.DropComma();
}

void AppendLinks(const views::TraceView& view, emit::JsonText& json) {
  json.Raw(R"(,"totalLinkedEvents":)").Unsigned(view.found_count).Raw(R"(,"linkedEvents":[)");
  for (const views::LinkedEvent& link : view.links) {
    const views::TraceHost& host = view.hosts[link.host];
    const auto [track, event] = link.end;
    json.Raw(R"({"pid":)").Unsigned(host.Pid(*track)).Raw(R"(,"tid":)").Unsigned(track->tid);
    json.Raw(R"(,"name":)").Text(track->label(event).name);
    json.Raw(R"(,"ts":)").Microseconds(host.StartPs(*track, event));
    json.Raw(R"(,"dur":)").Microseconds(track->duration_ps[event]);
    json.Raw(R"(,"uid":)").Unsigned(host.index->Serial(*track, event));
    json.Raw(R"(,"cat":)").Text(link.flow.category());
    json.Raw(R"(,"direction":)").Text(link.flow.out ? "out" : "in").Raw("},");
  }
  json.DropComma().Raw("]");
}

void AppendKeys(const views::EventKeys& keys, emit::JsonText& json) {
  json.Raw(R"(,"keyGroups":[)");
  for (const std::vector<std::string>& group : keys.groups) {
    json.Raw("[");
    for (const std::string& key : group) json.Text(key).Raw(",");
    json.DropComma().Raw("],");
  }
  json.DropComma().Raw("]");
}

void AppendLedgers(const views::TraceView& view, emit::JsonText& json) {
  json.Raw(R"(,"ledgers":[)");
  for (const views::LedgerRow& row : view.ledgers) {
    const views::TraceHost& host = view.hosts[row.host];
    json.Raw(R"({"pid":)").Unsigned(host.Pid(*row.process));
    json.Raw(R"(,"host":)").Text(ValidUtf8(host.capture->host));
    json.Raw(R"(,"shift":)").Microseconds(host.shift_ps).Raw(R"(,"stretches":[)");
    for (const views::LedgerRow::Stretch& stretch : row.stretches) {
      json.Raw(R"({"ts":)").Microseconds(stretch.span.start_ps + host.shift_ps);
      json.Raw(R"(,"dur":)").Microseconds(stretch.span.duration_ps());
      json.Raw(R"(,"part":)").Text(job::NameOf(stretch.part).key);
      json.Raw(R"(,"label":)").Text(job::NameOf(stretch.part).label);
      if (!stretch.place.empty()) json.Raw(R"(,"place":)").Text(stretch.place);
      if (!stretch.source.empty()) json.Raw(R"(,"source":)").Text(stretch.source);
      json.Raw(stretch.is_mixed ? R"(,"mixed":true},)" : "},");
    }
    json.DropComma().Raw("]},");
  }
  json.DropComma().Raw("]");
}

void AppendTail(const views::TraceView& view, const StackFrames& frames, emit::JsonText& json) {
  size_t sample_count = 0;
  for (const views::Series& series : view.series) {
    if (series.form == views::EventForm::kSample) sample_count += series.events.size();
  }
  json.Raw(R"(],"showCounterMessage":"","totalCounterEvents":)").Unsigned(sample_count).Raw(",");
  frames.Append(json);
  if (view.kind == views::TraceView::Kind::kSearch)
    json.Raw(R"(,"totalMatches":)").Unsigned(view.found_count);
  if (view.kind == views::TraceView::Kind::kDetails) AppendLinks(view, json);
  if (view.match_rank) json.Raw(R"(,"matchRank":)").Unsigned(*view.match_rank);
  if (ListsKeys(view)) AppendKeys(*view.hosts[0].keys, json);
  if (!view.ledgers.empty()) AppendLedgers(view, json);
  json.Raw("}");
}

}  // namespace

void WriteViewJson(const views::TraceView& view, Sink& sink) {
  emit::JsonText json;
  AppendHead(view, json);
  sink.Write(json.view());
  StackFrames frames;
  WriteEvents(view, frames, sink);
  json.clear();
  AppendTail(view, frames, json);
  sink.Write(json.view());
}

}  // namespace xplainer::render
