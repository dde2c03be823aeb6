package eventail

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/eventail-dev/eventail/shared/deployed/setting"
)

// addBalancer adds the private load balancer, and the group that the tasks join.
func addBalancer(scope constructs.Construct, vpc awsec2.Vpc) (elb.ApplicationLoadBalancer, elb.ApplicationTargetGroup) {
	balancer := elb.NewApplicationLoadBalancer(scope, new("Balancer"), &elb.ApplicationLoadBalancerProps{
		Vpc:            vpc,
		VpcSubnets:     &awsec2.SubnetSelection{SubnetType: awsec2.SubnetType_PRIVATE_ISOLATED},
		InternetFacing: new(false),
	})
	// A VPC origin can be created only once the VPC has its internet gateway.
	awaitInternet(balancer, vpc)
	tasks := elb.NewApplicationTargetGroup(scope, new("Targets"), &elb.ApplicationTargetGroupProps{
		Vpc:                 vpc,
		TargetType:          elb.TargetType_IP,
		Protocol:            elb.ApplicationProtocol_HTTP,
		Port:                new(float64(containerPort)),
		DeregistrationDelay: duration(setting.DrainTime),
		// An open stream is an outstanding request, so a new task gets the new streams.
		LoadBalancingAlgorithmType: elb.TargetGroupLoadBalancingAlgorithmType_LEAST_OUTSTANDING_REQUESTS,
		HealthCheck: &elb.HealthCheck{
			Path: new("/healthz"), Interval: duration(10 * time.Second), Timeout: duration(5 * time.Second),
			HealthyThresholdCount: new(2.0), UnhealthyThresholdCount: new(3.0),
		},
	})
	balancer.AddListener(new("Http"), &elb.BaseApplicationListenerProps{
		Protocol:            elb.ApplicationProtocol_HTTP,
		DefaultTargetGroups: &[]elb.IApplicationTargetGroup{tasks},
		// CDK adds no rule for a VPC origin, and naming CloudFront's prefix list or
		// security group takes a lookup.
		Open: new(true),
	})
	waive(balancer, "EC23", "It is internal, in subnets with no route out, so only CloudFront's VPC origin and the VPC itself can reach it.")
	waive(balancer, "ELB2", "Access logs hold query strings, and those hold stream tokens.")
	return balancer, tasks
}
