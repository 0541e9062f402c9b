#include "convert/summary/summarize.h"
#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"
#include "protos/summary.pb.h"
#include "xspace/base/error.h"
#include "xspace/base/shown_path.h"
#include "xspace/base/text.h"

namespace xplainer::cli {
namespace {

constexpr const char* kSummarizeFooter =
    R"(A file named NAME.summary.pb is a PATH like any other for explain, diff, the summary tools and
summarize itself, so hosts can be summarized where their captures are, and merged elsewhere.

Examples:
  xplainer summarize worker-0.xplane.pb -o 0.summary.pb
  xplainer summarize 0.summary.pb 1.summary.pb -o all.summary.pb
  xplainer explain all.summary.pb)";

class SummarizeCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    inputs_.Declare(arguments);
    arguments.Optional("-o,--output", output_, "NAME.summary.pb; the default is standard output");
    arguments.Repeated("--loss", losses_, "What is missing, for answers to show; may be repeated");
    arguments.Optional("--name", name_, "What to call the host, if not after its file");
    arguments.Footer(kSummarizeFooter);
  }

  int Run() override {
    const session::Session session = name_.empty() ? inputs_.Open() : Renamed(inputs_.Open());
    const std::string bytes = Serialized(session);
    WriteOutput(output_, session, [&](Sink& sink) { sink.Write(bytes); });
    return 0;
  }

 private:
  session::Session Renamed(const session::Session& session) const {
    imports::CaptureFile file = session.given_files()[0];
    if (session.given_files().size() != 1 || !file.inner_host.empty())
      throw UsageError("--name is for one host's file");
    file.host = ValidUtf8(name_);
    return {{std::move(file)}, std::make_shared<session::CaptureCache>(0)};
  }

  std::string Serialized(const session::Session& session) const {
    const Progress progress("reading");
    Summary summary = *session.Summarize(summary::kAllParts);
    for (const std::string& loss : losses_)
      summary::AddLosses({{ValidUtf8(WithShownPaths(loss))}}, summary);
    if (summary.ByteSizeLong() > INT32_MAX) {
      throw UsageError("the summary exceeds protobuf's limit of 2 GiB; summarize fewer hosts");
    }
    return summary.SerializeAsString();
  }

  Inputs inputs_;
  std::string output_;
  std::vector<std::string> losses_;
  std::string name_;
};

const RegisteredCommand<SummarizeCommand> kSummarizeCommand(
    "summarize", "Reduce captures to a small summary that merges with others");

}  // namespace
}  // namespace xplainer::cli
