AWSTemplateFormatVersion: "2010-09-09"
Description: The queue, EventBridge rules and IAM policy for one installation of Lifeboat

Parameters:
  AutoScalingGroups:
    Type: String
    Default: "*"
    AllowedPattern: "[^:]+"
    Description: Name pattern of the groups whose lifecycle actions Lifeboat may hold and complete, such as prod-*

Resources:
  Queue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      SqsManagedSseEnabled: true
      # 14 days, since maintenance is announced weeks ahead and a lost notice may not be sent again.
      MessageRetentionPeriod: 1209600

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: AllowOwnRules
            Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - !GetAtt WarningRule.Arn
                  - !GetAtt StateRule.Arn
                  - !GetAtt LifecycleRule.Arn
                  - !GetAtt HealthRule.Arn
          - Sid: DenyPlainHTTP
            Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: !GetAtt Queue.Arn
            Condition:
              Bool: {aws:SecureTransport: "false"}

  WarningRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Spot and capacity reservation warnings, for Lifeboat
      EventPattern:
        source: [aws.ec2]
        detail-type:
          - EC2 Spot Instance Interruption Warning
          - EC2 Capacity Reservation Instance Interruption Warning
          - EC2 Instance Rebalance Recommendation
      Targets:
        - {Id: queue, Arn: !GetAtt Queue.Arn}

  StateRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Instances that stop, end or run again, for Lifeboat
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Instance State-change Notification]
        detail:
          state: [stopping, stopped, shutting-down, terminated, running]
      Targets:
        - {Id: queue, Arn: !GetAtt Queue.Arn}

  LifecycleRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Auto Scaling lifecycle actions, for Lifeboat
      EventPattern:
        source: [aws.autoscaling]
        detail-type:
          - EC2 Instance-terminate Lifecycle Action
          - EC2 Instance-launch Lifecycle Action
      Targets:
        - {Id: queue, Arn: !GetAtt Queue.Arn}

  HealthRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Scheduled EC2 maintenance, for Lifeboat
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail:
          service: [EC2]
          eventTypeCategory: [scheduledChange]
      Targets:
        - {Id: queue, Arn: !GetAtt Queue.Arn}

  Policy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What Lifeboat's role needs
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ReadTheQueue
            Effect: Allow
            Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
            Resource: !GetAtt Queue.Arn
          - Sid: AnswerHooks
            Effect: Allow
            Action: [autoscaling:CompleteLifecycleAction, autoscaling:RecordLifecycleActionHeartbeat]
            Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/${AutoScalingGroups}
          # IAM cannot limit this one to a group.
          - Sid: ReadHookTimeouts
            Effect: Allow
            Action: autoscaling:DescribeLifecycleHooks
            Resource: "*"

Outputs:
  QueueURL:
    Description: The value for the chart's sqs.queueURLs
    Value: !Ref Queue
  PolicyARN:
    Description: The policy to attach to Lifeboat's IAM role
    Value: !Ref Policy
