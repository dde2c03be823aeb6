package eventail

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudfront"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudfrontorigins"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/constructs-go/constructs/v10"
)

// addVPCOrigin adds the distribution's way to the balancer.
//
// CloudFront refuses every update of a VPC origin that is in use, even of its
// tags, so nothing here may depend on an option. To change it, give it a new id
// and a new name: CloudFormation then creates the new one beside the old, moves
// the distribution over, and deletes the old one last. Left to the
// distribution, it would get its id from its position among the origins.
func addVPCOrigin(scope constructs.Construct, balancer elb.ApplicationLoadBalancer) awscloudfront.IOrigin {
	origin := awscloudfront.NewVpcOrigin(scope, new("VpcOrigin"), &awscloudfront.VpcOriginProps{
		Endpoint: awscloudfront.VpcOriginEndpoint_ApplicationLoadBalancer(balancer),
		// CDK's own name would be the same for stacks of one name in two regions.
		// The balancer's name alone is taken while a stack of the first release upgrades.
		VpcOriginName:  new(*balancer.LoadBalancerName() + "-origin"),
		ProtocolPolicy: awscloudfront.OriginProtocolPolicy_HTTP_ONLY,
	})
	// This includes its listener.
	origin.Node().AddDependency(balancer)
	origin.Node().DefaultChild().(awscdk.CfnResource).AddPropertyDeletionOverride(new("Tags"))
	awscdk.Aspects_Of(origin).Add(&stackTagsNote{}, &awscdk.AspectOptions{Priority: awscdk.AspectPriority_READONLY()})

	return awscloudfrontorigins.VpcOrigin_WithVpcOrigin(origin, &awscloudfrontorigins.VpcOriginProps{
		OriginId: new(containerOrigin),
		// A second attempt would present a stream token that the first had spent.
		ConnectionAttempts: new(1.0),
		// This is the wait between packets, and a stream has a heartbeat every 15 seconds.
		ReadTimeout: duration(time.Minute),
		// The balancer closes a connection after an idle minute, so CloudFront must do so sooner.
		KeepaliveTimeout: duration(30 * time.Second),
	})
}

// stackTagsNote tells of the tags that a template can't keep from a resource. It is an
// aspect, to run after those that add tags. A warning would fail a synthesis with --strict.
type stackTagsNote struct{}

func (*stackTagsNote) Visit(construct constructs.IConstruct) {
	if *awscdk.CfnResource_IsCfnResource(construct) && *awscdk.Stack_Of(construct).Tags().HasTags() {
		awscdk.Annotations_Of(construct).AddInfo(new(
			"CloudFormation gives the stack's own tags to this VPC origin, and CloudFront then refuses a deploy that changes them. " +
				"Tag with Tags.of, and set the context key @aws-cdk/core:explicitStackTags. See Tags in Eventail's docs/deploy.md."))
	}
}
