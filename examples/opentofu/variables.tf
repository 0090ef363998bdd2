variable "recovery_days" {
  description = "How far back the table can be restored"
  default     = 7
}

variable "kms_key_arn" {
  description = "Reported as the table's key. The nodes encrypt with their own"
  default     = "arn:aws:kms:us-east-1:123456789012:key/11111111-1111-1111-1111-111111111111"
}

variable "denied_actions" {
  description = "What the table's policy refuses to every access key"
  default     = ["dynamodb:Scan"]
}

variable "insights_mode" {
  description = "ACCESSED_AND_THROTTLED_KEYS or THROTTLED_KEYS"
  default     = "ACCESSED_AND_THROTTLED_KEYS"
}

variable "scaling" {
  description = "The bounds of every rate, and the part of it that demand should use"
  default     = { min = 5, max = 500, percent = 70 }
}

variable "index_projection" {
  description = "What the index holds of an order: ALL or KEYS_ONLY"
  default     = "ALL"
}

variable "stream_view" {
  description = "What the stream's records hold of an order"
  default     = "NEW_AND_OLD_IMAGES"
}

variable "expire" {
  description = "Whether orders are deleted at their expires_at"
  default     = true
}

variable "tags" {
  type    = map(string)
  default = { team = "checkout" }
}
