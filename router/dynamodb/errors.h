// The errors that only the JSON protocol has.
#pragma once

#include <absl/status/status.h>

#include <string_view>

namespace roundel::router::dynamodb {

// The body is not JSON, or not of the types that the operation takes. `message` may be empty.
absl::Status SerializationError(std::string_view message);
absl::Status UnknownOperation();
absl::Status AccessDenied(std::string_view message);
// As AWS's newer layers report a fault that is not one of the model's constraints.
absl::Status AsBrokenConstraint(std::string_view message);
// Application Auto Scaling's, for a target or a policy.
absl::Status ObjectNotFound(std::string_view message);
// A ValidationException for an operation or a parameter that DynamoDB has and Roundel lacks.
absl::Status NotSupported(std::string_view what);

}  // namespace roundel::router::dynamodb
