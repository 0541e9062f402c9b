#pragma once

// What the tools that list compiled ops have in common.

#include <memory>
#include <string>
#include <vector>

#include "convert/tools/common/peak_params.h"
#include "convert/tools/registry/registry.h"
#include "convert/xprof/compiler_ops.h"
#include "convert/xprof/op_rows.h"

namespace xplainer::tools {

bool HasCompilerOps(const Capture& capture);
bool KeepsCompilerOps(const Summary& summary);

// Keeps alive what a view's rows and nodes point into.
struct OpView {
  OpView(const Request& request, summary::SummaryParts parts);

  std::shared_ptr<const Summary> summary;
  xprof::CompilerOps ops;

  std::vector<std::string> Notes() const;
};

// From occurrences to the cumulative share. Shares are multiplied by `share_scale`.
emit::Columns<xprof::OpRow> TimeColumns(std::string occurrences_label, std::string time_label,
                                        double share_scale);
emit::Column<xprof::OpRow> DmaStallColumn();
emit::Column<xprof::OpRow> BandwidthColumn(std::string id, std::string label, xprof::Memory memory);
// The rows may view `view`.
emit::Table OpRowTable(std::vector<xprof::OpRow> rows, emit::Columns<xprof::OpRow> columns,
                       std::shared_ptr<const OpView> view);

}  // namespace xplainer::tools
