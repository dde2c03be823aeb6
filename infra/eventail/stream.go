package eventail

import (
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsapplicationautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudfront"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecrassets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/eventail-dev/eventail/shared/deployed/setting"
)

const (
	containerPort = 8080
	taskMemoryMiB = 512
	// socketMemoryMiB is the part of that for the kernel's sockets, which the process's budget doesn't count.
	socketMemoryMiB = 80
	// openFiles has room for a task's 50,000 streams, and its other connections.
	openFiles = 1 << 17
	maxTasks  = 10
	// Tasks are added to keep the average task below these.
	targetStreams = 20_000.0
	targetPercent = 60.0
)

// addStream adds the Fargate service that holds the SSE connections.
func (d *deployment) addStream() awscloudfront.IOrigin {
	scope := constructs.NewConstruct(d.scope, &streamProgram.name)
	vpc := addNetwork(scope)
	balancer, targets := addBalancer(scope, vpc)
	logs := d.addLogs(scope)

	cluster := awsecs.NewCluster(scope, new("Cluster"), &awsecs.ClusterProps{Vpc: vpc})
	waive(cluster, "ECS4", "Container Insights is billed by the metric. The free CPU and memory metrics are on the dashboard.")

	// Joining the target group admits the balancer, and nothing else gets in.
	firewall := awsec2.NewSecurityGroup(scope, new("Firewall"), &awsec2.SecurityGroupProps{Vpc: vpc, AllowAllOutbound: new(false)})
	firewall.AddEgressRule(awsec2.Peer_AnyIpv4(), awsec2.Port_HTTPS(), new("The APIs of AWS"), nil)

	task := d.addTask(scope, logs, targets.TargetGroupArn())
	service := awsecs.NewFargateService(scope, new("Service"), &awsecs.FargateServiceProps{
		Cluster:           cluster,
		TaskDefinition:    task,
		VpcSubnets:        &awsec2.SubnetSelection{SubnetType: awsec2.SubnetType_PUBLIC},
		AssignPublicIp:    new(true),
		SecurityGroups:    &[]awsec2.ISecurityGroup{firewall},
		MinHealthyPercent: new(100.0),
		MaxHealthyPercent: new(200.0),
		CircuitBreaker:    &awsecs.DeploymentCircuitBreaker{Enable: new(true), Rollback: new(true)},
	})
	// A task that can't pull its image counts towards a rollback.
	awaitInternet(service, vpc)
	service.Node().AddDependency(task.ExecutionRole())
	targets.AddTarget(service)

	openStreams := d.monitors.watchStreams(logs)
	d.monitors.watchTasks(service, balancer, targets)
	scale(service, openStreams)
	return addVPCOrigin(scope, balancer)
}

func (d *deployment) addTask(scope constructs.Construct, logs awslogs.LogGroup, targetGroupARN *string) awsecs.FargateTaskDefinition {
	task := awsecs.NewFargateTaskDefinition(scope, new("Task"), &awsecs.FargateTaskDefinitionProps{
		Cpu:            new(256.0),
		MemoryLimitMiB: new(float64(taskMemoryMiB)),
		RuntimePlatform: &awsecs.RuntimePlatform{
			CpuArchitecture: awsecs.CpuArchitecture_ARM64(), OperatingSystemFamily: awsecs.OperatingSystemFamily_LINUX(),
		},
	})
	grants := streamProgram.access
	if d.props.PublishVia == ViaContainer {
		grants = slices.Concat(grants, publishing)
	}
	environment := d.equip(task.TaskRole(), grants)
	environment[setting.Listen] = new(fmt.Sprintf(":%d", containerPort))
	environment[setting.TargetGroup] = targetGroupARN
	allow(task.TaskRole(), actions{"elasticloadbalancing:DescribeTargetHealth"}, new("*"))
	environment[setting.Memory] = new(fmt.Sprintf("%dMiB", taskMemoryMiB-socketMemoryMiB))

	task.AddContainer(new(streamProgram.folder()), &awsecs.ContainerDefinitionOptions{
		Image: awsecs.ContainerImage_FromAsset(d.assets.of(streamProgram), &awsecs.AssetImageProps{
			Platform: awsecrassets.Platform_LINUX_ARM64(),
		}),
		Environment:            &environment,
		PortMappings:           &[]*awsecs.PortMapping{{ContainerPort: new(float64(containerPort))}},
		Logging:                awsecs.LogDrivers_AwsLogs(&awsecs.AwsLogDriverProps{LogGroup: logs, StreamPrefix: new("task")}),
		ReadonlyRootFilesystem: new(true),
		StopTimeout:            duration(setting.StopTime),
		Ulimits: &[]*awsecs.Ulimit{
			{Name: awsecs.UlimitName_NOFILE, SoftLimit: new(float64(openFiles)), HardLimit: new(float64(openFiles))},
		},
	})
	waive(task, "ECS2", "The environment holds names and settings, and no secret.")
	waive(task.TaskRole(), "IAM5", "DescribeTargetHealth takes no resource.", "Resource::*")
	waive(task.ExecutionRole(), "IAM5", "ECR's GetAuthorizationToken takes no resource.", "Resource::*")
	return task
}

func scale(service awsecs.FargateService, openStreams awscloudwatch.IMetric) {
	// Removing a task makes its clients reconnect, so there is no hurry.
	out, in := duration(time.Minute), duration(15*time.Minute)
	tasks := service.AutoScaleTaskCount(&awsapplicationautoscaling.EnableScalingProps{
		MinCapacity: new(1.0), MaxCapacity: new(float64(maxTasks)),
	})
	tasks.ScaleOnCpuUtilization(new("Cpu"), &awsecs.CpuUtilizationScalingProps{
		TargetUtilizationPercent: new(targetPercent), ScaleOutCooldown: out, ScaleInCooldown: in,
	})
	tasks.ScaleOnMemoryUtilization(new("Memory"), &awsecs.MemoryUtilizationScalingProps{
		TargetUtilizationPercent: new(targetPercent), ScaleOutCooldown: out, ScaleInCooldown: in,
	})
	tasks.ScaleToTrackCustomMetric(new("Streams"), &awsecs.TrackCustomMetricProps{
		Metric: openStreams, TargetValue: new(targetStreams), ScaleOutCooldown: out, ScaleInCooldown: in,
	})
}
