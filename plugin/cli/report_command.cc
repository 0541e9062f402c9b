#include <algorithm>
#include <cmath>
#include <optional>

#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"
#include "plugin/cli/stated_rates.h"
#include "plugin/report/contents.h"
#include "xspace/base/error.h"

namespace xplainer::cli {
namespace {

// Lets every tool share one decoding of an ordinary session.
constexpr size_t kCacheBytes = size_t{4} << 30;
constexpr double kDefaultMegabytes = 10;
constexpr double kFewestMegabytes = 0.5;
constexpr double kMostMegabytes = 500;

constexpr const char* kReportFooter = R"(The file opens from disk, with no server and no network.

Examples:
  xplainer report logs/ -o report.html
  xplainer report logs/new --base logs/old -o comparison.html)";

class ReportCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    inputs_.Declare(arguments);
    arguments.Required("-o,--output", output_, "The HTML file");
    arguments.Repeated("--base", base_.paths, "Also compare with this earlier run");
    arguments.Optional("--max-mb", megabytes_, "The file's greatest size; the default is 10");
    rates_.Declare(arguments);
    arguments.Footer(kReportFooter);
  }

  int Run() override {
    const double megabytes = megabytes_.value_or(kDefaultMegabytes);
    if (std::isnan(megabytes) || megabytes < kFewestMegabytes || megabytes > kMostMegabytes) {
      throw UsageError("--max-mb takes 0.5 to 500");
    }
    const session::Session session = inputs_.Open(kCacheBytes).Readable();
    std::optional<session::Session> base;
    if (!base_.paths.empty()) {
      base_.options.strict = inputs_.options.strict;
      base = base_.Open();
      RefuseToReplaceInput(output_, *base);
    }
    const report::ReportContents contents = [&] {
      const Progress progress("reading");
      const auto bytes = static_cast<size_t>(megabytes * 1e6);
      return report::GatherReport(
          session, base, rates_.AsParams(),
          bytes - std::min(bytes, report::ReportPageOverheadBytes(session)));
    }();
    SayOnce(contents.notes);
    WriteOutput(output_, session, [&](Sink& sink) { sink.Write(report::ReportPage(contents)); });
    return 0;
  }

 private:
  Inputs inputs_;
  Inputs base_;
  StatedRates rates_;
  std::string output_;
  std::optional<double> megabytes_;
};

const RegisteredCommand<ReportCommand> kReportCommand("report",
                                                      "Write the pages into one HTML file");

}  // namespace
}  // namespace xplainer::cli
