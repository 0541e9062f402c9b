#include "convert/query/table.h"
#include "convert/query/tables/work_values.h"
#include "convert/views/timeline/arg_reader.h"

namespace xplainer::query::events_table {
namespace {

using enum Column::Type;

// A row is an event's number.
struct EventRows final : Rows {
  explicit EventRows(OpenHost& host) : host(host), events(host.events()) {
    for (const views::Track& track : events.timeline().tracks()) {
      const RowId first = events.NumberOf({&track, 0});
      if (!track.counters) tracks.push_back({first, first + track.size()});
    }
  }

  std::span<const RowRange> ranges() const override { return tracks; }

  RowRange RowsOfEvent(int64_t id) override {
    const int64_t number = id - host.first_id();
    if (number >= events.size() || events.At(number).track->counters) return {};
    return {static_cast<RowId>(number), static_cast<RowId>(number) + 1};
  }

  RowId FirstFrom(RowId row, RowId end) override {
    while (row < end && Label(row).hidden) ++row;
    return row;
  }

  Value Get(RowId row, int column) override;

  views::TrackEvent At(RowId row) { return events.At(static_cast<int64_t>(row)); }
  const views::Label& Label(RowId row) {
    const auto [track, event] = At(row);
    return track->label(event);
  }
  const run::Step* Step(RowId row) { return events.StepOf(At(row)); }
  const exports::EventOrigin& Origin(RowId row) { return events.OriginOf(At(row)); }

  OpenHost& host;
  exports::EventTable& events;
  std::vector<RowRange> tracks;
};

template <auto kGet>
Value OfWork(EventRows& rows, RowId row) {
  const auto [table, position] = rows.events.WorkOf(rows.At(row));
  return table != nullptr ? kGet(*table, position) : Value();
}

constexpr Field<EventRows> kEventFields[] = {
    {"host", kText, "The host or rank",
     [](EventRows& rows, RowId) -> Value { return rows.host.capture().host; }},
    {"id", kInteger, "Unique across hosts",
     [](EventRows& rows, RowId row) -> Value {
       return rows.host.first_id() + static_cast<int64_t>(row);
     }},
    {"device", kText, "Such as /host:CPU or /device:GPU:0",
     [](EventRows& rows, RowId row) { return TextOrNull(rows.At(row).track->plane->name); }},
    {"line", kText, "Its thread or stream",
     [](EventRows& rows, RowId row) { return TextOrNull(rows.At(row).track->name); }},
    {"name", kText, "As the timeline shows it",
     [](EventRows& rows, RowId row) { return TextOrNull(rows.Label(row).name); }},
    {"start_us", kReal, "Since the first host began to record, by the recorders' clocks",
     [](EventRows& rows, RowId row) -> Value {
       const auto [track, event] = rows.At(row);
       return rows.host.StartMicroseconds(track->start_ps[event]);
     }},
    {"duration_us", kReal, "With the events inside it",
     [](EventRows& rows, RowId row) -> Value {
       const auto [track, event] = rows.At(row);
       return PsToUs(track->duration_ps[event]);
     }},
    {"self_time_us", kReal, "Without the events inside it",
     [](EventRows& rows, RowId row) -> Value { return PsToUs(rows.events.SelfPs(rows.At(row))); }},
    {"step", kInteger, "Joins steps.step on the same host; null outside steps",
     [](EventRows& rows, RowId row) {
       const run::Step* step = rows.Step(row);
       return step != nullptr ? Value(step->number) : Value();
     }},
    {"scope", kText, "The layer or module, such as encoder/layer_1",
     [](EventRows& rows, RowId row) { return TextOrNull(rows.Origin(row).scope); }},
    {"op", kText, "The framework's op, such as dot_general or aten::addmm",
     [](EventRows& rows, RowId row) { return TextOrNull(rows.Origin(row).op); }},
    {"source", kText, "The program's file and line",
     [](EventRows& rows, RowId row) { return TextOrNull(rows.Origin(row).source); }},
    {"step_name", kText, "What the program called its step",
     [](EventRows& rows, RowId row) {
       const run::Step* step = rows.Step(row);
       return step != nullptr ? TextOrNull(step->name) : Value();
     }},
    {"derived", kInteger, "1 if it only sums up other events; leave those out of sums",
     [](EventRows& rows, RowId row) { return Truth(exports::IsDerived(*rows.At(row).track)); }},
    {"kind", kText, "As in work; null for other events", OfWork<work_values::Kind>},
    {"pass", kText, "As in work", OfWork<work_values::Pass>},
    {"shapes", kText, "As in work", OfWork<work_values::Shapes>},
    {"flops", kReal, "As in work", OfWork<work_values::Flops>},
    {"bytes", kReal, "As in work", OfWork<work_values::Bytes>},
};

Value EventRows::Get(RowId row, int column) { return kEventFields[column].get(*this, row); }

// A row is an event's number, followed by the argument's position.
struct ArgRows final : Rows {
  static constexpr int kPositionBits = 14;
  static constexpr RowId kMostArgs = RowId{1} << kPositionBits;

  explicit ArgRows(OpenHost& host) : events(host), reader(host.events().timeline()) {
    for (const RowRange track : events.tracks) tracks.push_back(ArgsOf(track));
  }

  static RowRange ArgsOf(RowRange events) {
    return {events.first * kMostArgs, events.end * kMostArgs};
  }

  std::span<const RowRange> ranges() const override { return tracks; }
  RowRange RowsOfEvent(int64_t id) override { return ArgsOf(events.RowsOfEvent(id)); }

  RowId FirstFrom(RowId row, RowId end) override {
    while (row < end && row % kMostArgs >= Read(row).size())
      row = (row / kMostArgs + 1) * kMostArgs;
    return row;
  }

  Value Get(RowId row, int column) override;

  // All those of the row's event.
  std::span<const Stat> Read(RowId row) {
    if (read_event == row / kMostArgs) return args;
    read_event = row / kMostArgs;
    const auto [track, event] = events.At(*read_event);
    return args = track->label(event).hidden ? std::span<const Stat>() : reader.Read(*track, event);
  }

  EventRows events;
  views::ArgReader reader;
  std::vector<RowRange> tracks;
  std::optional<RowId> read_event;
  std::span<const Stat> args;
};

Value ValueOf(const Stat& arg) {
  if (const auto* text = std::get_if<std::string_view>(&arg.value)) return *text;
  const std::optional<int64_t> integer = arg.Int();
  return integer ? Value(*integer) : OrNull(arg.Double());
}

constexpr Field<ArgRows> kArgFields[] = {
    {"host", kText, "The host or rank",
     [](ArgRows& rows, RowId) -> Value { return rows.events.host.capture().host; }},
    {"event", kInteger, "Joins events.id",
     [](ArgRows& rows, RowId row) -> Value {
       return rows.events.host.first_id() + static_cast<int64_t>(row / ArgRows::kMostArgs);
     }},
    {"key", kText, "As the timeline shows it",
     [](ArgRows& rows, RowId row) -> Value {
       return rows.Read(row)[row % ArgRows::kMostArgs].name;
     }},
    {"value", kAny, "A number or a text; null for opaque bytes",
     [](ArgRows& rows, RowId row) { return ValueOf(rows.Read(row)[row % ArgRows::kMostArgs]); }},
};

Value ArgRows::Get(RowId row, int column) { return kArgFields[column].get(*this, row); }

const RegisteredTable kEvents({
    .name = "events",
    .description = "each event of the timeline, as in `export events`",
    .columns = ColumnsOf(kEventFields),
    .rows_of_host = MakeRows<EventRows>,
    .event_column = "id",
    .sorts_cheaply = true,
});

const RegisteredTable kArgs({
    .name = "args",
    .description = "each argument that was recorded with an event",
    .columns = ColumnsOf(kArgFields),
    .rows_of_host = MakeRows<ArgRows>,
    .event_column = "event",
});

}  // namespace
}  // namespace xplainer::query::events_table
