#include "router/grpc/failure.h"

#include <array>
#include <string>
#include <utility>

#include "base/status.h"
#include "item/utf8.h"
#include "router/errors.h"
#include "router/grpc/translate.h"

namespace roundel::router::rpc {
namespace {

// The message travels twice: percent-encoded, which may triple it, and with the detail in base64.
constexpr size_t kMaxTrailerMessageBytes = 1000;
constexpr size_t kTrailerRoom = 4400;

constexpr auto kCancellationCodes =
    std::to_array<std::pair<std::string_view, v1::CancellationCode>>({
        {"ConditionalCheckFailed", v1::CANCELLATION_CODE_CONDITIONAL_CHECK_FAILED},
        {"TransactionConflict", v1::CANCELLATION_CODE_TRANSACTION_CONFLICT},
        {"ProvisionedThroughputExceeded", v1::CANCELLATION_CODE_PROVISIONED_THROUGHPUT_EXCEEDED},
        {"ThrottlingError", v1::CANCELLATION_CODE_THROTTLING_ERROR},
        {"ValidationError", v1::CANCELLATION_CODE_VALIDATION_ERROR},
        {"DuplicateItem", v1::CANCELLATION_CODE_DUPLICATE_ITEM},
    });

void FillReason(CancellationReason reason, v1::CancellationReason& out) {
  for (const auto& [name, code] : kCancellationCodes) {
    if (name == reason.code) out.set_code(code);
  }
  out.set_message(std::move(reason.message));
  if (reason.item) Fill(*reason.item, *out.mutable_item());
}

// Cuts the middle, because a long message quotes a long value and then says what is wrong with it.
void Shorten(std::string& text, size_t bytes) {
  if (text.size() <= bytes) return;
  size_t from = bytes / 2;
  size_t to = text.size() - bytes / 2;
  while (from > 0 && item::ContinuesCharacter(text[from])) --from;
  while (to < text.size() && item::ContinuesCharacter(text[to])) ++to;
  text.replace(from, to - from, "...");
}

template <typename Holder>
void OmitItem(Holder& holder) {
  if (!holder.has_item()) return;
  holder.clear_item();
  holder.set_item_omitted(true);
}

}  // namespace

std::string_view FillFailure(const absl::Status& status, v1::Failure& out) {
  Error error = DescribeError(status);
  out.set_code(static_cast<int>(status.code()));
  out.set_message(std::string(MessageOf(status)));
  v1::ErrorDetail& detail = *out.mutable_detail();
  detail.set_name(std::string(error.name));
  detail.set_retryable(error.retryable);
  detail.set_retry_after_millis(Millis(error.retry_after));
  detail.set_outcome_unknown(error.outcome_unknown);
  if (error.item) Fill(*error.item, *detail.mutable_item());
  if (error.consumed) Fill(*std::move(error.consumed), *detail.mutable_consumed_capacity());
  for (CancellationReason& reason : error.cancellation_reasons) {
    FillReason(std::move(reason), *detail.add_cancellation_reasons());
  }
  if (error.throttling) {
    v1::ThrottlingReason& why = *detail.add_throttling_reasons();
    why.set_reason(error.throttling->reason);
    why.set_table_name(error.throttling->table_name);
    why.set_index_name(error.throttling->index_name);
  }
  return error.name;
}

void FitToTrailers(v1::Failure& failure) {
  Shorten(*failure.mutable_message(), kMaxTrailerMessageBytes);
  v1::ErrorDetail& detail = *failure.mutable_detail();
  const size_t room = kTrailerRoom - 3 * failure.message().size();
  if (detail.ByteSizeLong() <= room) return;

  OmitItem(detail);
  auto& reasons = *detail.mutable_cancellation_reasons();
  for (v1::CancellationReason& reason : reasons) {
    if (reason.ByteSizeLong() > room) OmitItem(reason);
  }
  // Of the rest, the later ones go first, and items before messages.
  for (int i = reasons.size(); i-- > 0 && detail.ByteSizeLong() > room;) OmitItem(reasons[i]);
  for (int i = reasons.size(); i-- > 0 && detail.ByteSizeLong() > room;) reasons[i].clear_message();
}

}  // namespace roundel::router::rpc
