# This is the only file that knows of Roundel. The others are as they would be for AWS.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

variable "endpoint" {
  description = "A router's HTTP port"
  default     = "http://127.0.0.1:8000"
}

# Credentials come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
provider "aws" {
  region                  = "us-east-1"
  skip_metadata_api_check = true

  endpoints {
    dynamodb       = var.endpoint
    appautoscaling = var.endpoint
    sts            = var.endpoint

    # Roundel serves neither. They are named so that nothing is sent to AWS: the provider asks KMS
    # about an encrypted table, and does without the answer.
    iam = var.endpoint
    kms = var.endpoint
  }
}
