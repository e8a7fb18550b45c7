<?xml version="1.0" encoding="UTF-8"?>
<!-- Spark prepares the digits, and yarnml trains, scores and serves. write-workflow.sh adds the sub-workflows. -->
<workflow-app xmlns="uri:oozie:workflow:1.0" name="digits">
  <parameters>
    <property><name>nameNode</name></property>
    <property><name>resourceManager</name></property>
    <property><name>date</name></property>
    <property><name>yarnml.secret.LIT_SERVER_API_KEY</name></property>
    <property><name>models</name><value>hdfs:///models/digits-daily</value></property>
    <property><name>sparkSubmit</name><value>spark-submit</value></property>
  </parameters>
  <start to="prepare"/>
  <action name="prepare">
    <shell xmlns="uri:oozie:shell-action:1.0">
      <resource-manager>${resourceManager}</resource-manager>
      <name-node>${nameNode}</name-node>
      <!-- Oozie drops the folder from an exec. -->
      <exec>env</exec>
      <argument>${sparkSubmit}</argument>
      <argument>prepare.py</argument>
      <argument>${date}</argument>
      <env-var>HADOOP_USER_NAME=${wf:user()}</env-var>
      <file>prepare.py</file>
    </shell>
    <ok to="train"/>
    <error to="failed"/>
  </action>
  <action name="train">
    <sub-workflow>
      <app-path>${wf:appPath()}/train</app-path>
      <propagate-configuration/>
    </sub-workflow>
    <ok to="score"/>
    <error to="failed"/>
  </action>
  <action name="score">
    <sub-workflow>
      <app-path>${wf:appPath()}/score</app-path>
      <propagate-configuration/>
    </sub-workflow>
    <ok to="serve"/>
    <error to="failed"/>
  </action>
  <action name="serve">
    <sub-workflow>
      <app-path>${wf:appPath()}/serve</app-path>
      <propagate-configuration/>
    </sub-workflow>
    <ok to="end"/>
    <error to="failed"/>
  </action>
  <kill name="failed">
    <message>The step ${wf:lastErrorNode()} failed.</message>
  </kill>
  <end name="end"/>
</workflow-app>
