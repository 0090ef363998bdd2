resource "aws_dynamodb_table" "orders" {
  name             = "orders"
  hash_key         = "customer"
  range_key        = "order_id"
  read_capacity    = var.scaling.min
  write_capacity   = var.scaling.min
  stream_enabled   = true
  stream_view_type = var.stream_view
  tags             = var.tags

  attribute {
    name = "customer"
    type = "S"
  }
  attribute {
    name = "order_id"
    type = "S"
  }
  attribute {
    name = "status"
    type = "S"
  }

  global_secondary_index {
    name            = "by_status"
    projection_type = var.index_projection
    read_capacity   = 20
    write_capacity  = 20

    key_schema {
      attribute_name = "status"
      key_type       = "HASH"
    }
  }

  ttl {
    attribute_name = "expires_at"
    enabled        = var.expire
  }

  point_in_time_recovery {
    enabled                 = true
    recovery_period_in_days = var.recovery_days
  }

  server_side_encryption {
    enabled     = true
    kms_key_arn = var.kms_key_arn
  }

  # Auto scaling owns these once the table exists.
  lifecycle {
    ignore_changes = [read_capacity, write_capacity]
  }
}

resource "aws_dynamodb_resource_policy" "orders" {
  resource_arn = aws_dynamodb_table.orders.arn
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Deny"
      Principal = "*"
      Action    = var.denied_actions
      Resource  = aws_dynamodb_table.orders.arn
    }]
  })
}

resource "terraform_data" "insights_mode" {
  input = var.insights_mode
}

resource "aws_dynamodb_contributor_insights" "orders" {
  table_name = aws_dynamodb_table.orders.name
  mode       = var.insights_mode

  # The provider (6.46) reports a change of mode as done, and sends no request for it.
  lifecycle {
    replace_triggered_by = [terraform_data.insights_mode]
  }
}

resource "aws_appautoscaling_target" "orders" {
  for_each = toset(["Read", "Write"])

  service_namespace  = "dynamodb"
  resource_id        = "table/${aws_dynamodb_table.orders.name}"
  scalable_dimension = "dynamodb:table:${each.key}CapacityUnits"
  min_capacity       = var.scaling.min
  max_capacity       = var.scaling.max
  tags               = var.tags
}

resource "aws_appautoscaling_policy" "orders" {
  for_each = aws_appautoscaling_target.orders

  name               = "orders-${lower(each.key)}"
  policy_type        = "TargetTrackingScaling"
  service_namespace  = each.value.service_namespace
  resource_id        = each.value.resource_id
  scalable_dimension = each.value.scalable_dimension

  target_tracking_scaling_policy_configuration {
    target_value = var.scaling.percent

    predefined_metric_specification {
      predefined_metric_type = "DynamoDB${each.key}CapacityUtilization"
    }
  }
}
