roundel_test(net roundel_net gRPC::grpc++)
