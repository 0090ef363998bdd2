"""Makes one call with boto3, and prints its result or its error. It is for a Python with a newer
boto3 than the tests' own.

    python sdk_call.py OPERATION JSON
"""

import json
import sys

import boto3
import botocore
import botocore.exceptions

if __name__ == "__main__":
    operation, parameters = sys.argv[1:]
    call = getattr(boto3.client("dynamodb"), botocore.xform_name(operation))
    try:
        print(json.dumps(call(**json.loads(parameters)), default=str))
    except botocore.exceptions.ClientError as error:
        sys.exit(str(error))
