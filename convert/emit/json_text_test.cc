#include "convert/emit/json_text.h"

#include <string>

#include "gmock/gmock.h"
#include "rapidjson/document.h"

namespace xplainer::emit {
namespace {

TEST(JsonText, EveryAsciiByteReadsBackAtEveryPosition) {
  for (size_t size = 1; size <= 20; ++size) {
    for (size_t position = 0; position < size; ++position) {
      for (int byte = 0; byte < 128; ++byte) {
        std::string text(size, 'a');
        text[position] = static_cast<char>(byte);
        JsonText json;
        json.Text(text);
        rapidjson::Document parsed;
        ASSERT_FALSE(parsed.Parse(json.view().data(), json.view().size()).HasParseError());
        ASSERT_EQ(std::string(parsed.GetString(), parsed.GetStringLength()), text);
      }
    }
  }
}

TEST(JsonText, TimesAreExact) {
  const auto microseconds = [](int64_t ps) {
    return std::string(JsonText().Microseconds(ps).view());
  };
  EXPECT_EQ(microseconds(0), "0");
  EXPECT_EQ(microseconds(1), "0.000001");
  EXPECT_EQ(microseconds(10'000'000), "10");
  EXPECT_EQ(microseconds(-1'050'000), "-1.05");
  EXPECT_EQ(microseconds(INT64_MIN), "-9223372036854.775808");
}

}  // namespace
}  // namespace xplainer::emit
