#include "xspace/model/op_name.h"

#include "gmock/gmock.h"

namespace xplainer::inline model {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using enum OpName::Kind;

TEST(OpName, TellsTheFramework) {
  EXPECT_THAT(OpName::Parse("a/b-1:MatMul"), FieldsAre(kTensorFlow, "a/b-1", "MatMul"));
  EXPECT_THAT(OpName::Parse("a/Conv2D_3:"), FieldsAre(kTensorFlow, "a/Conv2D_3", "Conv2D"));
  EXPECT_THAT(OpName::Parse("jit(f)/dot[x]:"), FieldsAre(kJax, "jit(f)/dot[x]", "dot"));
  EXPECT_THAT(OpName::Parse("Iterator::A::B"), FieldsAre(kTfData, "Iterator::A::B", "Dataset"));
  EXPECT_THAT(OpName::Parse("MEMCPYHtoD"), FieldsAre(kMemcpy, "MEMCPYHtoD", "MemcpyHToD"));
  EXPECT_THAT(OpName::Parse("Thunk::Run"), FieldsAre(kUnknown, "Thunk::Run", ""));
}

TEST(OpName, GivesScopesAndDisplayNames) {
  EXPECT_THAT(OpName::Parse("a/b/c:Add").Scopes(), ElementsAre("a", "b"));
  EXPECT_EQ(OpName::Parse("Iterator::A::B").DisplayName(), "Iterator::B");
}

TEST(OpName, BackwardScopesShowTraining) {
  EXPECT_TRUE(ShowsTraining("gradient_tape/dense/MatMul", "MatMul"));
  EXPECT_TRUE(ShowsTraining("jit(f)/transpose(jvp(g))/mul", "mul"));
  EXPECT_FALSE(ShowsTraining("dense/gradients", "Identity"));
  EXPECT_FALSE(ShowsTraining("jit(f)/transpose", "transpose"));
}

}  // namespace
}  // namespace xplainer::inline model
