#include "convert/query/table.h"
#include "convert/views/ledger_stretches.h"
#include "xspace/base/parallel.h"
#include "xspace/run/run.h"

namespace xplainer::query::ledger_table {
namespace {

using enum Column::Type;

// A row is a device's position, followed by the stretch's.
struct LedgerRows final : Rows {
  static constexpr int kStretchBits = 32;

  explicit LedgerRows(OpenHost& host) : host(host), run(host.capture().Cached<run::Run>()) {
    if (run.steps().all().empty()) return;
    ledgers.resize(run.work().devices().size());
    ParallelFor(ledgers.size(),
                [&](size_t i) { ledgers[i].emplace(run, run.work().devices()[i]); });
    for (RowId i = 0; i < ledgers.size(); ++i) {
      if (ledgers[i]->communicates()) ledgers[i]->SplitOffWaiting(host.sources().job());
      by_device.push_back({i << kStretchBits, (i << kStretchBits) + ledgers[i]->all().size()});
    }
  }

  std::span<const RowRange> ranges() const override { return by_device; }
  Value Get(RowId row, int column) override;

  const run::DeviceWork& Device(RowId row) const {
    return run.work().devices()[row >> kStretchBits];
  }
  const run::Ledger::Stretch& Stretch(RowId row) const {
    return ledgers[row >> kStretchBits]->all()[static_cast<uint32_t>(row)];
  }
  const run::Step& Step(RowId row) const { return run.steps().all()[Stretch(row).step]; }
  const Delay& Place(RowId row) const {
    return ledgers[row >> kStretchBits]->PlaceOf(Stretch(row));
  }

  OpenHost& host;
  const run::Run& run;
  std::vector<std::optional<views::LedgerStretches>> ledgers;
  std::vector<RowRange> by_device;
};

constexpr Field<LedgerRows> kLedgerFields[] = {
    {"host", kText, "The host or rank",
     [](LedgerRows& rows, RowId) -> Value { return rows.host.capture().host; }},
    {"step", kInteger, "Joins steps.step on the same host",
     [](LedgerRows& rows, RowId row) -> Value { return rows.Step(row).number; }},
    {"device", kText, "As in work",
     [](LedgerRows& rows, RowId row) -> Value { return rows.Device(row).name; }},
    {"start_us", kReal, "As in events",
     [](LedgerRows& rows, RowId row) -> Value {
       return rows.host.StartMicroseconds(rows.Stretch(row).span.start_ps);
     }},
    {"duration_us", kReal, "On each device, a step's rows add up to the step",
     [](LedgerRows& rows, RowId row) -> Value {
       return PsToUs(rows.Stretch(row).span.duration_ps());
     }},
    {"part", kText, "What the time went to, such as compute, input or host",
     [](LedgerRows& rows, RowId row) -> Value { return job::NameOf(rows.Stretch(row).part).key; }},
    {"place", kText, "The function or call that kept the device waiting",
     [](LedgerRows& rows, RowId row) { return TextOrNull(rows.Place(row).where()); }},
    {"source", kText, "The place's file and line",
     [](LedgerRows& rows, RowId row) { return TextOrNull(rows.Place(row).source()); }},
    {"counted", kInteger,
     "1 in a step that counts, on the host's busiest device: what `explain` adds up",
     [](LedgerRows& rows, RowId row) {
       return Truth(rows.Step(row).counts() && &rows.Device(row) == &rows.run.busiest());
     }},
};

Value LedgerRows::Get(RowId row, int column) { return kLedgerFields[column].get(*this, row); }

const RegisteredTable kLedger({
    .name = "ledger",
    .description = "each stretch of a step on a device, and what it went to",
    .columns = ColumnsOf(kLedgerFields),
    .rows_of_host = MakeRows<LedgerRows>,
    .sorts_cheaply = true,
});

}  // namespace
}  // namespace xplainer::query::ledger_table
