#include <algorithm>
#include <deque>

#include "convert/query/table.h"
#include "convert/query/tables/work_values.h"
#include "xspace/link/launches.h"
#include "xspace/run/run.h"

namespace xplainer::query::work_table {
namespace {

using enum Column::Type;

// A row is a device's position, followed by the run's.
struct WorkRows final : Rows {
  static constexpr int kRunBits = 32;

  explicit WorkRows(OpenHost& host)
      : host(host), devices(host.capture().Cached<run::Work>().devices()) {
    for (RowId device = 0; device < devices.size(); ++device) {
      tables.emplace_back(host.capture(), devices[device]);
      by_device.push_back({device << kRunBits, (device << kRunBits) + devices[device].runs.size()});
    }
  }

  std::span<const RowRange> ranges() const override { return by_device; }
  Value Get(RowId row, int column) override;

  const run::DeviceWork& Device(RowId row) const { return devices[row >> kRunBits]; }
  const run::WorkRun& Run(RowId row) const { return Device(row).runs[Position(row)]; }
  const run::WorkType& Type(RowId row) const { return Device(row).types[Run(row).type]; }
  EventRef Event(RowId row) const { return {Device(row).plane->index, Run(row).row}; }

  exports::WorkTable& Table(RowId row) { return tables[row >> kRunBits]; }
  const run::Origin& Origin(RowId row) { return Table(row).OriginOf(Position(row)); }
  static size_t Position(RowId row) { return static_cast<uint32_t>(row); }

  const run::Run& HostRun() {
    if (host_run == nullptr) host_run = &host.capture().Cached<run::Run>();
    return *host_run;
  }

  // As in `explain`, work belongs to the step in which it starts.
  const run::Step* Step(RowId row) {
    const std::span<const run::Step> steps = HostRun().steps().all();
    const int64_t start_ps = Run(row).span.start_ps;
    const auto step = std::ranges::upper_bound(
        steps, start_ps, {}, [](const run::Step& each) { return each.window.end_ps; });
    return step != steps.end() && step->window.start_ps <= start_ps ? &*step : nullptr;
  }

  OpenHost& host;
  const std::vector<run::DeviceWork>& devices;
  std::deque<exports::WorkTable> tables;
  std::vector<RowRange> by_device;
  const run::Run* host_run = nullptr;
};

template <auto kGet>
Value OfTable(WorkRows& rows, RowId row) {
  return kGet(rows.Table(row), WorkRows::Position(row));
}

constexpr Field<WorkRows> kWorkFields[] = {
    {"host", kText, "The host or rank",
     [](WorkRows& rows, RowId) -> Value { return rows.host.capture().host; }},
    {"event", kInteger, "Joins events.id",
     [](WorkRows& rows, RowId row) { return OrNull(rows.host.IdOf(rows.Event(row))); }},
    {"name", kText, "The kernel's, or the compiler's for the instruction",
     [](WorkRows& rows, RowId row) { return TextOrNull(rows.Type(row).name); }},
    {"device", kText, "Such as GPU 0, TPU 1 or CPU",
     [](WorkRows& rows, RowId row) -> Value { return rows.Device(row).name; }},
    {"start_us", kReal, "As in events, but moved if the device's clock was early",
     [](WorkRows& rows, RowId row) -> Value {
       return rows.host.StartMicroseconds(rows.Run(row).span.start_ps);
     }},
    {"duration_us", kReal, "Of this one run",
     [](WorkRows& rows, RowId row) -> Value { return PsToUs(rows.Run(row).span.duration_ps()); }},
    {"self_time_us", kReal,
     "Without what a later kernel on its stream overlaps; `explain` adds these",
     [](WorkRows& rows, RowId row) -> Value {
       return PsToUs(rows.Table(row).SelfPs(WorkRows::Position(row)));
     }},
    {"step", kInteger, "Joins steps.step on the same host; null outside steps",
     [](WorkRows& rows, RowId row) {
       const run::Step* step = rows.Step(row);
       return step != nullptr ? Value(step->number) : Value();
     }},
    {"counted", kInteger,
     "1 in a step that counts, on the host's busiest device: what `explain` adds up",
     [](WorkRows& rows, RowId row) {
       const run::Step* step = rows.Step(row);
       return Truth(step != nullptr && step->counts() &&
                    &rows.Device(row) == &rows.HostRun().busiest());
     }},
    {"part", kText, "compute, communication, copy or input",
     [](WorkRows& rows, RowId row) -> Value { return job::NameOf(rows.Type(row).part()).key; }},
    {"kind", kText, "Such as matmul, attention, norm or collective", OfTable<work_values::Kind>},
    {"pass", kText, "forward, backward, recompute, optimizer or other", OfTable<work_values::Pass>},
    {"op", kText, "The framework's op, or else its own name without a number",
     [](WorkRows& rows, RowId row) { return TextOrNull(rows.Origin(row).op); }},
    {"scope", kText, "The layer or module, such as encoder/layer_1",
     [](WorkRows& rows, RowId row) { return TextOrNull(rows.Origin(row).scope); }},
    {"source", kText, "The program's file and line",
     [](WorkRows& rows, RowId row) { return TextOrNull(rows.Origin(row).source); }},
    {"shapes", kText, "Of its op's inputs", OfTable<work_values::Shapes>},
    {"dtype", kText, "Their type, such as bf16",
     [](WorkRows& rows, RowId row) {
       return TextOrNull(rows.Table(row).ShapeOf(WorkRows::Position(row)).dtype());
     }},
    {"flops", kReal, "An op's lie on its main kernels, so they add up",
     OfTable<work_values::Flops>},
    {"bytes", kReal, "The least that it must read and write", OfTable<work_values::Bytes>},
    {"launch", kInteger, "Joins events.id: the host's call that launched it on a GPU",
     [](WorkRows& rows, RowId row) {
       return OrNull(
           rows.host.IdOf(rows.host.capture().Cached<link::Launches>().LaunchOf(rows.Event(row))));
     }},
};

Value WorkRows::Get(RowId row, int column) { return kWorkFields[column].get(*this, row); }

const RegisteredTable kWork({
    .name = "work",
    .description = "each kernel, copy or op that a device ran",
    .columns = ColumnsOf(kWorkFields),
    .rows_of_host = MakeRows<WorkRows>,
    .sorts_cheaply = true,
});

}  // namespace
}  // namespace xplainer::query::work_table
