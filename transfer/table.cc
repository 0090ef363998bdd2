#include "transfer/table.h"

#include <random>
#include <utility>

#include "base/status.h"
#include "base/terminal.h"
#include "item/codec.h"
#include "router/grpc/translate.h"
#include "transfer/worker_group.h"

namespace roundel::transfer {
namespace {

// A small item takes many times its size in memory, so a megabyte of them would be too many.
constexpr uint32_t kPageItems = 1000;

Remote WithoutRetries(Remote options) {
  options.no_retry = true;
  return options;
}

template <typename Message>
item::KeySchema SchemaOf(const Message& table) {
  item::KeySchema schema{.partition = ToAttribute(table.partition_key())};
  if (table.has_sort_key()) schema.sort = ToAttribute(table.sort_key());
  return schema;
}

std::string SchemaToText(const item::KeySchema& schema) {
  const auto text = [](const item::KeyAttribute& key) {
    return fmt::format("{}:{}", key.name, item::NameOf(key.type));
  };
  return text(schema.partition) + (schema.sort ? ", " + text(*schema.sort) : "");
}

std::string NewRequestId() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", device(), device(), device(), device());
}

// With all their zeros, the numbers of one item could outgrow a request.
void ShortenNumber(std::string& text) {
  if (text.size() <= item::Number::kMaxDigits) return;
  const item::Number number = *item::Number::Parse(text);
  text = fmt::format("{}0.{}E{}", number.negative() ? "-" : "", number.digits(),
                     number.exponent() + 1);
}

void ShortenNumbers(v1::Value& value) {
  if (value.has_n()) {
    ShortenNumber(*value.mutable_n());
  } else if (value.has_ns()) {
    for (std::string& member : *value.mutable_ns()->mutable_values()) ShortenNumber(member);
  } else if (value.has_l()) {
    for (v1::Value& element : *value.mutable_l()->mutable_values()) ShortenNumbers(element);
  } else if (value.has_m()) {
    for (auto& [name, inner] : *value.mutable_m()->mutable_attributes()) ShortenNumbers(inner);
  }
}

// Has only the expression and its placeholders.
v1::UpdateItemRequest UpdateBetween(const item::Item& before, const item::Item& after) {
  v1::UpdateItemRequest update;
  auto& names = *update.mutable_expression_attribute_names();
  item::Item values;
  std::string sets;
  std::string removals;
  for (const auto& [name, value] : after) {
    if (const item::Value* old = before.Find(name); old != nullptr && *old == value) continue;
    const size_t number = names.size();
    names[fmt::format("#{}", number)] = name;
    values.Put(fmt::format(":{}", number), value);
    sets += fmt::format("{0}#{1}=:{1}", sets.empty() ? "SET " : ",", number);
  }
  for (const auto& [name, value] : before) {
    if (after.Find(name) != nullptr) continue;
    const size_t number = names.size();
    names[fmt::format("#{}", number)] = name;
    removals += fmt::format("{}#{}", removals.empty() ? " REMOVE " : ",", number);
  }
  update.set_update_expression(sets + removals);
  v1::Item message;
  router::Fill(std::move(values), message);
  for (auto& [name, value] : *message.mutable_attributes()) ShortenNumbers(value);
  update.mutable_expression_attribute_values()->swap(*message.mutable_attributes());
  return update;
}

Setback SetbackOf(const v1::ErrorDetail& detail) {
  if (IsThrottling(detail.name())) return Setback::kThrottled;
  return detail.retryable() ? Setback::kOutage : Setback::kFinal;
}

template <typename Call>
auto Persist(Backoff backoff, Call call) {
  while (true) {
    auto response = call();
    if (response.ok()) return response;
    const v1::ErrorDetail detail = client::DetailOf(response.status());
    if (!backoff.Wait(SetbackOf(detail), detail.retry_after_millis() * 1ms)) {
      return Explain(std::move(response));
    }
  }
}

}  // namespace

item::KeyAttribute ToAttribute(const v1::KeyAttribute& key) {
  if (key.type() == v1::KEY_TYPE_STRING) return {key.name(), item::Type::kString};
  return {key.name(),
          key.type() == v1::KEY_TYPE_NUMBER ? item::Type::kNumber : item::Type::kBinary};
}

Table::Table(const TableOptions& options)
    : options_(options), client_(WithoutRetries(options.remote).Connect()) {}

absl::Status Table::Open(std::optional<v1::CreateTableRequest> design) {
  v1::DescribeTableRequest request;
  request.set_table_name(options_.name);
  const auto described = options_.remote.Connect().DescribeTable(request);
  v1::TableDescription table;
  if (described.ok()) {
    table = described->table();
  } else if (design && absl::IsNotFound(described.status())) {
    missing_ = design;
  } else {
    return Explain(described.status());
  }
  key_ = missing_ ? SchemaOf(*missing_) : SchemaOf(table);
  if (design && SchemaOf(*design) != key_) {
    return Invalid("table {} exists with the key ({}), which is not ({})", options_.name,
                   SchemaToText(key_), SchemaToText(SchemaOf(*design)));
  }
  item_count_ = table.item_count();
  key_attributes_ = {key_.partition};
  if (key_.sort) key_attributes_.push_back(*key_.sort);
  for (const v1::IndexDescription& index : table.indexes()) {
    for (const auto* keys : {&index.index().partition_key(), &index.index().sort_key(),
                             &index.index().vector().filters()}) {
      for (const v1::KeyAttribute& key : *keys) key_attributes_.push_back(ToAttribute(key));
    }
  }
  return absl::OkStatus();
}

absl::Status Table::Create() {
  if (!missing_) return absl::OkStatus();
  missing_->set_table_name(options_.name);
  RETURN_IF_ERROR(Explain(options_.remote.Connect().CreateTable(*missing_).status()));
  missing_.reset();
  PrintNote(fmt::format("created table {}", options_.name));
  return absl::OkStatus();
}

absl::Status Table::Put(std::span<const std::string> items, const std::stop_token& stop) {
  v1::BatchWriteItemRequest request;
  for (const std::string& encoded : items) {
    ASSIGN_OR_RETURN(item::Item item, item::DecodeItem(encoded));
    v1::WriteRequest& write = *request.add_writes();
    write.set_table_name(options_.name);
    v1::Item& message = *write.mutable_put_item();
    router::Fill(std::move(item), message);
    for (auto& [name, value] : *message.mutable_attributes()) ShortenNumbers(value);
  }
  return WriteBatch(std::move(request), stop);
}

absl::Status Table::Erase(std::span<const item::Item> keys, const std::stop_token& stop) {
  v1::BatchWriteItemRequest request;
  for (const item::Item& key : keys) {
    v1::WriteRequest& write = *request.add_writes();
    write.set_table_name(options_.name);
    router::Fill(key, *write.mutable_delete_key());
  }
  return WriteBatch(std::move(request), stop);
}

absl::Status Table::Amend(const item::Item& item, const std::stop_token& stop) {
  RETURN_IF_ERROR(item::ValidateKeyOfItem(key_, item));
  v1::GetItemRequest read;
  read.set_table_name(options_.name);
  read.set_consistent_read(true);
  router::Fill(item::KeyOf(key_, item), *read.mutable_key());
  ASSIGN_OR_RETURN(v1::GetItemResponse found, Persist(Backoff(options_.patience(), stop),
                                                      [&] { return client_.GetItem(read); }));
  if (!found.has_item()) return Invalid("there is no item to update");
  ASSIGN_OR_RETURN(const item::Item stored, router::rpc::Take(*found.mutable_item()));
  if (stored == item) return absl::OkStatus();

  v1::UpdateItemRequest update = UpdateBetween(stored, item);
  update.set_table_name(options_.name);
  *update.mutable_key() = read.key();
  update.set_request_id(NewRequestId());
  return Persist(Backoff(options_.patience(), stop), [&] { return client_.UpdateItem(update); })
      .status();
}

absl::Status Table::WriteBatch(v1::BatchWriteItemRequest request, const std::stop_token& stop) {
  // Without it, an attempt that was given up might land after a later write to its key.
  request.set_request_id(NewRequestId());
  request.set_loading_table_id(options_.loading_table_id);
  // Each round writes something or fails, and what is left over meets its cause again in the next.
  while (!request.writes().empty()) {
    ASSIGN_OR_RETURN(v1::BatchWriteItemResponse response,
                     Persist(Backoff(options_.patience(), stop),
                             [&] { return client_.BatchWriteItem(request); }));
    request.mutable_writes()->Swap(response.mutable_unprocessed());
  }
  return absl::OkStatus();
}

absl::Status Table::Scan(bool consistent, const PageVisitor& visit) {
  const auto scan = [&](size_t segment, const std::stop_token& stop) {
    v1::ScanRequest request;
    request.set_table_name(options_.name);
    request.set_consistent_read(consistent);
    request.set_limit(kPageItems);
    request.set_segment(static_cast<uint32_t>(segment));
    request.set_total_segments(static_cast<uint32_t>(options_.parallel));
    return ScanSegment(std::move(request), visit, stop);
  };
  return WorkerGroup(options_.parallel, scan).Join();
}

absl::Status Table::ScanSegment(v1::ScanRequest request, const PageVisitor& visit,
                                const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    ASSIGN_OR_RETURN(v1::ScanResponse page, Persist(Backoff(options_.patience(), stop),
                                                    [&] { return client_.Scan(request); }));
    std::vector<item::Item> items;
    for (v1::Item& message : *page.mutable_items()) {
      ASSIGN_OR_RETURN(items.emplace_back(), router::rpc::Take(message));
    }
    RETURN_IF_ERROR(visit(std::move(items)));
    if (!page.has_continuation()) break;
    *request.mutable_continuation() = page.continuation();
  }
  return absl::OkStatus();
}

}  // namespace roundel::transfer
