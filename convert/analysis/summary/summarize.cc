#include "convert/analysis/summary/summarize.h"

namespace xplainer {

Summary SummarizeHost(const Capture& capture, SummaryParts /*parts*/) {
  Summary summary;
  summary.add_hosts()->set_name(capture.host);
  return summary;
}

void MergeSummary(Summary later, Summary& summary) { summary.MergeFrom(later); }

}  // namespace xplainer
