package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/infra/eventail"
	"github.com/eventail-dev/eventail/shared/deployed/setting"
)

// checkAPIURL checks that the function asks for a secret exactly when every origin of the API sends it.
func checkAPIURL(t *testing.T, stack template, props eventail.Props) {
	functionID, distributionID := stack.idOf(t, "EventailApiFunction"), stack.idOf(t, "EventailDistribution")
	function, distribution := stack.Resources[functionID], stack.Resources[distributionID]
	config := at(distribution.Properties, "DistributionConfig")
	if got, _ := at(config, "WebACLId").(string); got != props.WebACLARN {
		t.Errorf("the web ACL is %q, want %q", got, props.WebACLARN)
	}

	var secretARN, secretValue any
	if props.CloseAPIURL {
		secretARN = map[string]any{"Ref": stack.idOf(t, "EventailApiOriginSecret")}
		secretValue = map[string]any{"Fn::Join": []any{"", []any{"{{resolve:secretsmanager:", secretARN, ":SecretString:::}}"}}}
		checkFunctionMayRead(t, stack, function, secretARN)
	}
	if got := at(function.Properties, "Environment", "Variables", setting.OriginSecret); !cmp.Equal(got, secretARN) {
		t.Errorf("the function's secret is %v, want %v", got, secretARN)
	}
	for _, origin := range at(config, "Origins").([]any) {
		var want any
		if strings.Contains(fmt.Sprint(at(origin, "DomainName")), ".execute-api.") {
			want = secretValue
			if got := customHeader(origin, "Content-Type"); got != "application/octet-stream" {
				t.Errorf("the origin %v is sent the Content-Type %v, so API Gateway may take gzip for text", at(origin, "Id"), got)
			}
		}
		if got := customHeader(origin, setting.OriginHeader); !cmp.Equal(got, want) {
			t.Errorf("the origin %v is sent the secret %v, want %v", at(origin, "Id"), got, want)
		}
	}

	functionWaits, distributionWaits := slices.Contains(function.DependsOn, distributionID), slices.Contains(distribution.DependsOn, functionID)
	if functionWaits != props.CloseAPIURL || distributionWaits == props.CloseAPIURL {
		t.Errorf("switching to this would refuse requests: the function waits for the distribution: %t, and the reverse: %t", functionWaits, distributionWaits)
	}
}

func checkFunctionMayRead(t *testing.T, stack template, function resource, secretARN any) {
	policyID := stack.idOf(t, "EventailApiReadOriginSecret")
	policy := stack.Resources[policyID].Properties
	want := []any{map[string]any{"Effect": "Allow", "Action": "secretsmanager:GetSecretValue", "Resource": secretARN}}
	if diff := cmp.Diff(want, at(policy, "PolicyDocument", "Statement")); diff != "" {
		t.Errorf("the grant of the secret (-want +got):\n%s", diff)
	}
	if at(policy, "Roles", 0, "Ref") != at(function.Properties, "Role", "Fn::GetAtt", 0) || !slices.Contains(function.DependsOn, policyID) {
		t.Errorf("the function may start without %s", policyID)
	}
}
