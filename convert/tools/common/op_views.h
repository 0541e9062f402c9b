#pragma once

// What the tools that list compiled ops have in common.

#include <memory>
#include <string>
#include <vector>

#include "convert/analysis/results/compiler_ops.h"
#include "convert/analysis/results/op_rows.h"
#include "convert/tools/common/peak_params.h"
#include "convert/tools/registry/registry.h"

namespace xplainer {

bool HasCompilerOps(const Capture& capture);

// Keeps alive what a view's rows and nodes point into.
struct OpView {
  OpView(const Request& request, SummaryParts parts);

  std::shared_ptr<const Summary> summary;
  CompilerOps ops;

  std::vector<std::string> Notes() const;
};

// From occurrences to the cumulative share. Shares are multiplied by `share_scale`.
Columns<OpRow> TimeColumns(std::string occurrences_label, std::string time_label,
                           double share_scale);
Column<OpRow> DmaStallColumn();
Column<OpRow> BandwidthColumn(std::string id, std::string label, Memory memory);
// The rows may view `view`.
Table OpRowTable(std::vector<OpRow> rows, Columns<OpRow> columns,
                 std::shared_ptr<const OpView> view);

}  // namespace xplainer
