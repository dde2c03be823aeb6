package eventail

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscertificatemanager"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudfront"
)

const (
	containerOrigin = "container"
	eventsPath      = "/v1/events"
	// pathHeader is the one that router.js sets.
	pathHeader = "x-eventail-path"
)

//go:embed router.js
var routerSource string

// addDistribution adds the base URL, and the origins behind it. It caches nothing.
func (d *deployment) addDistribution() awscloudfront.Distribution {
	router, api := d.addRouter(), d.addAPI()
	behaviors := map[string]*awscloudfront.BehaviorOptions{}
	props := &awscloudfront.DistributionProps{
		Comment:             d.scope.Node().Path(),
		DefaultBehavior:     routed(api.origin("api", map[string]*string{}), router),
		AdditionalBehaviors: &behaviors,
		ErrorResponses:      uncachedErrors(),
	}
	if !d.props.WithoutStreams {
		// The router can choose only among the origins that some behavior names.
		behaviors["/v1/streams/events"] = routed(d.addStream(), router)
	}
	if d.props.PublishVia != ViaContainer {
		// The router is billed for each request, and has nothing to decide for the commonest one.
		behaviors[eventsPath] = passThrough(api.origin("events", map[string]*string{pathHeader: new(eventsPath)}))
	}
	if d.props.DomainName != "" {
		props.DomainNames = &[]*string{&d.props.DomainName}
		props.Certificate = awscertificatemanager.Certificate_FromCertificateArn(d.scope, new("Certificate"), &d.props.CertificateARN)
		props.MinimumProtocolVersion = awscloudfront.SecurityPolicyProtocol_TLS_V1_2_2021
	}
	if d.props.WebACLARN != "" {
		props.WebAclId = &d.props.WebACLARN
	}
	distribution := awscloudfront.NewDistribution(d.scope, new("Distribution"), props)
	api.orderUpdates(distribution)
	if !d.props.WithoutStreams {
		distribution.Node().AddDependency(d.scope.Node().FindChild(&streamProgram.name))
	}

	waive(distribution, "CFR1", "Producers and consumers may be in any country.")
	if d.props.WebACLARN == "" {
		waive(distribution, "CFR2", "The service checks API keys and bounds its input. A web ACL has a monthly price, so it is left to the owner.")
	}
	waive(distribution, "CFR3", "Access logs hold query strings, and those hold stream tokens.")
	if d.props.DomainName == "" {
		waive(distribution, "CFR4", "CloudFront's own certificate allows no choice of TLS versions. With a custom domain, 1.2 is the least.")
	}
	if !d.props.WithoutStreams {
		waive(distribution, "CFR5", "The container's origin is a private load balancer, reached as a VPC origin, with no name to certify.")
	}
	return distribution
}

func (d *deployment) addRouter() awscloudfront.Function {
	props := &awscloudfront.FunctionProps{
		Comment: new("Chooses between Eventail's API and its container"),
		Runtime: awscloudfront.FunctionRuntime_JS_2_0(),
		Code:    awscloudfront.FunctionCode_FromInline(new(routerCode(d.props))),
	}
	if !d.props.WithoutStreams {
		// New code would go live at once, and name an origin that the distribution doesn't have yet.
		// Under another name it is a new function, which comes into use with the distribution's own update.
		// Names are global to an account, and have up to 64 characters.
		unique := awscdk.Names_UniqueResourceName(d.scope, &awscdk.UniqueResourceNameOptions{MaxLength: new(32.0)})
		props.FunctionName = new(*awscdk.Stack_Of(d.scope).Region() + *unique + "-streams")
	}
	return awscloudfront.NewFunction(d.scope, new("Router"), props)
}

func routerCode(props Props) string {
	settings := fmt.Sprintf("{ streams: %t, publishing: %t, containerOrigin: %q }",
		!props.WithoutStreams, props.PublishVia == ViaContainer, containerOrigin)
	return strings.Replace(routerSource, "SETTINGS", settings, 1)
}

func routed(origin awscloudfront.IOrigin, router awscloudfront.Function) *awscloudfront.BehaviorOptions {
	behavior := passThrough(origin)
	behavior.FunctionAssociations = &[]*awscloudfront.FunctionAssociation{
		{Function: router, EventType: awscloudfront.FunctionEventType_VIEWER_REQUEST},
	}
	return behavior
}

func passThrough(origin awscloudfront.IOrigin) *awscloudfront.BehaviorOptions {
	return &awscloudfront.BehaviorOptions{
		Origin:         origin,
		AllowedMethods: awscloudfront.AllowedMethods_ALLOW_ALL(),
		// A redirect would hide that a client had sent its key in the clear.
		ViewerProtocolPolicy: awscloudfront.ViewerProtocolPolicy_HTTPS_ONLY,
		// This pair forwards Authorization, and leaves API Gateway its own Host.
		CachePolicy:         awscloudfront.CachePolicy_CACHING_DISABLED(),
		OriginRequestPolicy: awscloudfront.OriginRequestPolicy_ALL_VIEWER_EXCEPT_HOST_HEADER(),
		Compress:            new(false),
	}
}

// uncachedErrors stops CloudFront from giving one caller's error to others for ten seconds.
func uncachedErrors() *[]*awscloudfront.ErrorResponse {
	var responses []*awscloudfront.ErrorResponse
	for _, status := range []float64{400, 403, 404, 405, 414, 500, 501, 502, 503, 504} {
		responses = append(responses, &awscloudfront.ErrorResponse{HttpStatus: &status, Ttl: duration(0)})
	}
	return &responses
}
