package sqs

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lifeboat/lifeboat/internal/text"
)

const (
	// callTimeout is how long AWS may stay silent, beyond a poll's wait.
	callTimeout = 3 * time.Second
	// backOff is the least pause between the attempts of one call. The SDK's own grows to 20s.
	backOff = 100 * time.Millisecond
)

// loadAWS sets up the SDK with its standard credential chain, which serves IRSA and Pod Identity.
func loadAWS(ctx context.Context, region string) (aws.Config, error) {
	client := awshttp.NewBuildableClient().WithTimeout(longPoll + callTimeout).WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost = maxBatches
		// Whatever silences one connection has silenced the idle ones: they must be gone by the time it is noticed.
		t.IdleConnTimeout = callTimeout
		t.ForceAttemptHTTP2 = false
	})
	retryer := func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.RateLimiter = ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return wait.Jitter(backOff, 2), nil })
		})
	}
	return config.LoadDefaultConfig(ctx,
		config.WithDefaultRegion(region), config.WithHTTPClient(client), config.WithRetryer(retryer), config.WithLogger(logging.Nop{}))
}

// awsError is a failed call, in words that hold no token and stay the same from one attempt to the next.
type awsError struct {
	// right is the call's name in IAM.
	right string
	// code is empty if the service did not answer.
	code    string
	message string
}

func (e *awsError) Error() string { return e.right + ": " + e.message }

// call makes one call to AWS within a time. Its error is an *awsError.
func call[In, Out, Options any](
	ctx context.Context, right string, timeout time.Duration, do func(context.Context, In, ...Options) (Out, error), input In, options ...Options,
) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output, err := do(ctx, input, options...)
	if err == nil {
		return output, nil
	}
	failure := &awsError{right: right, message: err.Error()}
	answer, answered := errors.AsType[smithy.APIError](err)
	broken, isBroken := errors.AsType[*net.OpError](err)
	switch {
	// The SDK has no type for this, and a refusal by STS must not pass for the service's own.
	case strings.Contains(failure.message, "get credentials"):
		failure.message = "no AWS credentials: " + failure.message
	case answered:
		failure.code, failure.message = answer.ErrorCode(), answer.ErrorCode()+": "+answer.ErrorMessage()
	case errors.Is(err, context.DeadlineExceeded):
		failure.message = "no answer within " + timeout.String()
	case isBroken:
		failure.message = broken.Err.Error()
	}
	failure.message = text.Plain(redact(failure.message), 1024)
	return output, failure
}

// hasCode reports whether AWS answered with one of some errors, each of which has several spellings.
func hasCode(err error, codes ...string) bool {
	if failure, ok := errors.AsType[*awsError](err); ok {
		for _, code := range codes {
			if strings.Contains(failure.code, code) {
				return true
			}
		}
	}
	return false
}

func isDenied(err error) bool { return hasCode(err, "AccessDenied") }

// mend says how to put a failed call right.
func mend(err error) string {
	failure, ok := errors.AsType[*awsError](err)
	switch {
	case !ok:
		return ""
	case hasCode(err, "Kms", "KMS"):
		return "allow kms:Decrypt on the queue's key for Lifeboat's IAM role"
	case isDenied(err):
		return "allow " + failure.right + " for Lifeboat's IAM role"
	case hasCode(err, "QueueDoesNotExist", "NonExistentQueue", "InvalidAddress"):
		return "check the name, account and region in --sqs-queue-url"
	case hasCode(err, "Token", "Signature", "UnrecognizedClient") || strings.HasPrefix(failure.message, "no AWS credentials"):
		return "give Lifeboat's service account an IAM role, through IRSA or EKS Pod Identity"
	case failure.code == "":
		return "check DNS, network policies and proxies on the way to AWS"
	}
	return "if it lasts, look at the service's health in AWS"
}
