package e2e

import (
	"encoding/json"
	"net"
	"os"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	stacks "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	events "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/fakeaws"
	"github.com/lifeboat/lifeboat/test/rig"
)

// moto is an AWS that was not written for Lifeboat. It knows no lifecycle actions.
type moto struct {
	t      *testing.T
	config aws.Config
}

func TestEventsThroughMotosEventBridgeSNSAndSQSDrainNodes(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	m := startMoto(t, c)
	nodes := c.AddNodes(7)
	c.Fill(nodes, "web", 1)
	stackQueue := m.deploy(rig.Path("deploy", "cloudformation.yaml"))
	topic, topicQueue := m.topicWithQueue()
	replica := c.StartLeader(rig.Env("AWS_ENDPOINT_URL_SQS="+*m.config.BaseEndpoint), rig.Flags("--sqs-queue-url", stackQueue+","+topicQueue))

	_, err := sns.NewFromConfig(m.config).Publish(t.Context(), &sns.PublishInput{TopicArn: &topic, Message: new(fakeaws.Spot(nodes[0].Instance, fakeaws.SpotNotice))})
	require.NoError(t, err)
	m.put(fakeaws.Spot(nodes[1].Instance, fakeaws.SpotNotice))
	m.put(fakeaws.CapacityReservation(nodes[2].Instance, time.Now().Add(time.Hour)))
	m.put(fakeaws.StateChange(nodes[3].Instance, "stopping", time.Now()))
	m.put(fakeaws.ScaleIn(nodes[4].Instance).EventBridge())
	m.put(fakeaws.Health(time.Now().Add(5*time.Minute), nodes[5].Instance).EventBridge())
	m.put(fakeaws.Rebalance(nodes[6].Instance, time.Now()))

	for _, node := range nodes[:6] {
		c.Eventually(node.Name+" is drained", node.In(api.Drained))
		assert.Len(t, node.Stops(), 1)
	}
	assert.Equal(t, "RebalanceRecommendation", nodes[6].Interruption().Spec.Event.Kind)
	assert.NotContains(t, replica.Log(), "is failing", "Lifeboat's probes pass on an SQS of someone else's making")
}

func startMoto(t *testing.T, c *rig.Cluster) moto {
	address := rig.Address(t)
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	server := rig.Spawn(t, rig.Tool(t, "moto_server"), c.AWS.Env(), "--host", host, "--port", port)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(server.Log())
		}
	})
	c.Eventually("moto listens", server.Logged("Running on"))
	return moto{t, aws.Config{
		Region: fakeaws.Region, BaseEndpoint: new("http://" + address), Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	}}
}

// deploy creates a stack, and returns its queue's URL.
func (m moto) deploy(path string) string {
	template, err := os.ReadFile(path)
	require.NoError(m.t, err)
	client := cloudformation.NewFromConfig(m.config)
	stack, err := client.CreateStack(m.t.Context(), &cloudformation.CreateStackInput{
		StackName: new("lifeboat"), TemplateBody: new(string(template)), Capabilities: []stacks.Capability{stacks.CapabilityCapabilityIam},
	})
	require.NoError(m.t, err)
	described, err := client.DescribeStacks(m.t.Context(), &cloudformation.DescribeStacksInput{StackName: stack.StackId})
	require.NoError(m.t, err)
	outputs := map[string]string{}
	for _, output := range described.Stacks[0].Outputs {
		outputs[*output.OutputKey] = *output.OutputValue
	}
	assert.Contains(m.t, outputs["PolicyARN"], ":policy/")
	return outputs["QueueURL"]
}

func (m moto) topicWithQueue() (topicARN, queueURL string) {
	queue, err := sqs.NewFromConfig(m.config).CreateQueue(m.t.Context(), &sqs.CreateQueueInput{QueueName: new("subscribed")})
	require.NoError(m.t, err)
	client := sns.NewFromConfig(m.config)
	topic, err := client.CreateTopic(m.t.Context(), &sns.CreateTopicInput{Name: new("events")})
	require.NoError(m.t, err)
	_, err = client.Subscribe(m.t.Context(), &sns.SubscribeInput{
		TopicArn: topic.TopicArn, Protocol: new("sqs"), Endpoint: new("arn:aws:sqs:" + fakeaws.Region + ":" + fakeaws.Account + ":subscribed"),
	})
	require.NoError(m.t, err)
	return *topic.TopicArn, *queue.QueueUrl
}

// put sends an event's content to the default bus, which wraps it anew.
func (m moto) put(body string) {
	var event struct {
		Source string          `json:"source"`
		Type   string          `json:"detail-type"`
		Detail json.RawMessage `json:"detail"`
	}
	require.NoError(m.t, json.Unmarshal([]byte(body), &event))
	output, err := eventbridge.NewFromConfig(m.config).PutEvents(m.t.Context(), &eventbridge.PutEventsInput{
		Entries: []events.PutEventsRequestEntry{{Source: &event.Source, DetailType: &event.Type, Detail: new(string(event.Detail))}},
	})
	require.NoError(m.t, err)
	require.Zero(m.t, output.FailedEntryCount)
}
