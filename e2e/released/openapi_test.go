package released

import "testing"

const sampleDocument = `{
"servers": [{"url":"/"}],
"security": [{"apiKey":[]}],
"paths": {
	"/health": {"get": {"security":[{}], "responses": {"204": {"description":"Up"}}}},
	"/jobs": {"post": {
		"operationId":"createJob",
		"parameters": [{"in":"query","name":"limit","explode":false,"schema":{"type":"integer","minimum":1,"maximum":100,"default":10}}],
		"requestBody": {"content": {"application/json": {"schema": {"$ref":"#/components/schemas/NewJob"}}}},
		"responses": {"201": {"headers": {"ETag":{}}, "content": {"text/json": {"schema":{"$ref":"#/components/schemas/Job"}}}}}
	}}
},
"webhooks": {"done": {"put": {
	"parameters": [{"in":"header","name":"id","required":true}],
	"requestBody": {"content": {"*/*": {"schema": {"oneOf": [{"type":"boolean"}, {"required":["jobs"]}]}}}}
}}},
"components": {
	"securitySchemes": {"apiKey": {"scheme":"bearer"}},
	"schemas": {
		"Unused": {},
		"NewJob": {"required":["name"], "properties": {"name":{"type":"string"}, "tags":{"items":{"maxLength":5}}, "description":{}}},
		"Job": {"required":["id","state"], "properties": {
			"id":{"type":"number"}, "state":{"enum":["new","done"]}, "parent": {"$ref": "#/components/schemas/Job"}
		}}
	}
}}`

func TestWhatAnOpenAPIDocumentMayNotDo(t *testing.T) {
	checkEdits(t, sampleDocument, openAPIBreaks, []edit{
		{`{"url":"/"}`, `{"url":"."}`, "servers: lost /"},
		{`"/jobs"`, `"/tasks"`, "paths: lost /jobs"},
		{`"post"`, `"patch"`, "/jobs: lost post"},
		{`"createJob"`, `"addJob"`, "operationId was createJob"},
		{`"security":[{}],`, ``, "/health get security: lost"},
		{`"operationId"`, `"security":[{"other":[]}],"operationId"`, "/jobs post security: lost"},
		{`"bearer"`, `"basic"`, "scheme was bearer"},
		{`"Unused"`, `"Renamed"`, "schemas: lost Unused"},

		{`"in":"query"`, `"in":"header"`, "lost query parameter limit"},
		{`"in":"query"`, `"required":true,"in":"query"`, "limit: is now required"},
		{`{"in":"query"`, `{"in":"query","name":"key","required":true},{"in":"query"`, "now requires query parameter key"},
		{`"explode":false`, `"explode":true`, "explode was false"},
		{`"default":10`, `"default":20`, "default was 10"},
		{`"maximum":100`, `"maximum":99`, "maximum was 100"},
		{`"minimum":1`, `"minimum":2`, "minimum was 1"},

		{`{"content": {"application/json"`, `{"required":true,"content": {"application/json"`, "body: is now required"},
		{`"application/json"`, `"application/xml"`, "lost application/json"},
		{`["name"]`, `["name","tags"]`, "now requires tags"},
		{`["name"]`, `["name"],"additionalProperties":false`, "now refuses other properties"},
		{`, "description":{}`, ``, "lost description"},
		{`"description":{}`, `"description":{"type":"string"}`, "gained type"},
		{`"type":"string"`, `"type":"integer"`, "name type: lost string"},
		{`"type":"string"`, `"type":"string","minLength":1`, "minLength was <nil>"},
		{`"type":"string"`, `"type":"string","pattern":"^a"`, "gained pattern"},
		{`"type":"string"`, `"type":"string","enum":["a"]`, "gained enum"},
		{`"maxLength":5`, `"maxLength":4`, "tags items: maxLength was 5"},

		{`"201"`, `"200"`, "responses: lost 201"},
		{`"ETag":{}`, ``, "headers: lost ETag"},
		{`["id","state"]`, `["id"]`, "may now lack state"},
		{`"id":{"type":"number"},`, ``, "lost id"},
		{`"type":"number"`, `"type":["number","null"]`, "may now be null"},
		{`["new","done"]`, `["new"]`, "enum: lost done"},
		{`"parent": {"$ref": "#/components/schemas/Job"}`, `"parent": {"$ref": "#/components/schemas/Unused"}`, "parent: lost id"},

		{`"name":"id","required":true`, `"name":"id"`, "header parameter id: is now optional"},
		{`{"required":["jobs"]}`, `{}`, "oneOf 1: may now lack jobs"},
		{`, {"required":["jobs"]}`, ``, "oneOf: lost 1"},
	})
}

func TestWhatAnOpenAPIDocumentMayDo(t *testing.T) {
	checkEdits(t, sampleDocument, openAPIBreaks, []edit{
		{from: `{"url":"/"}`, to: `{"url":"."},{"url":"/"}`},
		{from: `"Up"`, to: `"Healthy"`},
		{from: `"/jobs"`, to: `"/tasks": {}, "/jobs"`},
		{from: `"security":[{}],`, to: `"security":[{}], "requestBody": {"content": {"text/plain": {}}},`},
		{from: `{"in":"query"`, to: `{"in":"header","name":"If-Match"},{"in":"query"`},
		{from: `"minimum":1,"maximum":100`, to: `"maximum":1000`},
		{from: `["name"]`, to: `[]`},
		{from: `"type":"string"`, to: `"type":["string","null"]`},
		{from: `"description":{}`, to: `"description":{}, "label":{"maxLength":200}`},
		{from: `["id","state"]`, to: `["id","state","parent"]`},
		{from: `["new","done"]`, to: `["new","paused","done"]`},
		{from: `{"in":"header"`, to: `{"in":"header","name":"attempt","required":true},{"in":"header"`},
	})
}
